#include "cpu/interpreter/program.hpp"

#include <algorithm>

#include "cpu/ir/builder.hpp"

namespace cpu::interpreter {

using ir::Op;
using ir::Type;

namespace {

Step::End end_at(Op op) {
    using enum Step::End;
    if (op == Op::CheckPage) return Stale;
    return op == Op::Jump ? Last : op == Op::ExitIf ? SideExit : op == Op::RestartIf ? Restart : Leave;
}

}  // namespace

class ThreadedBlock::Maker {
public:
    Maker(const ir::Block& block, ThreadedBlock& made) : block_(block), made_(made), word_of_(block.insts.size()) {
        made_.lane_operations_.reserve(std::count_if(block.insts.begin(), block.insts.end(),
                                                     [](const ir::Inst& inst) { return inst.op >= Op::VFromInt; }));
        made_.steps_.reserve(block.insts.size() / 2);
        for (size_t i = 1; i < block.insts.size(); ++i) word_of_[i] = add(block.insts[i]);
        if (block.alone || block.counted) return;
        std::vector<Step>& steps = made_.steps_;
        for (size_t i = steps.size() - 1; i-- > 0;) {
            if (const Step::Handler both = handler_for_pair(steps[i].run, steps[i + 1].run)) steps[i].run = both;
        }
    }

private:
    static constexpr u16 kToTheEnd = 0xffff;

    // Gives the word of its value.
    u16 add(const ir::Inst& inst) {
        switch (inst.op) {
            case Op::Forget: std::erase_if(latest_, [&](size_t put) { return is_to(put, inst.imm); }); return 0;
            case Op::Begin:
                made_.pcs_.push_back(inst.imm);
                if (inst.detail == 0) return 0;
                made_.uncounted_.resize(made_.pcs_.size());
                made_.uncounted_.back() = inst.detail;
                return 0;
            case Op::Const:
                return add_words(inst.type == Type::V128 ? block_.vectors[inst.imm] : Vector{inst.imm}, inst.type);
            case Op::ZeroExtend:
            case Op::Widen: return word_of_[inst.a];
            case Op::Put: put_late(inst); return 0;
            case Op::Get:
                if (std::any_of(latest_.begin(), latest_.end(), [&](size_t put) { return is_to(put, inst.imm); }))
                    catch_up([&](u16 offset) { return offset == inst.imm; });
                break;
            case Op::Probe:
                if ((inst.flags & ir::kPrefetches) != 0) return 0;
                break;
            case Op::Helper: catch_up([&](u16 offset) { return inst.helper().touches(offset); }); break;
            case Op::Microcode: catch_up([](u16) { return true; }); break;
            default: break;
        }
        return add_step(inst);
    }

    u16 add_words(Vector value, Type type) {
        const auto first = static_cast<u16>(made_.words_.size());
        made_.words_.push_back(value.low);
        if (type == Type::V128) made_.words_.push_back(value.high);
        return first;
    }

    u16 add_step(const ir::Inst& inst) {
        Step step{.run = handler_for(inst, block_),
                  .result = inst.type != Type::None ? add_words({}, inst.type) : u16{0},
                  .a = word_of_[inst.a],
                  .b = word_of_[inst.b],
                  .c = word_of_[inst.c],
                  .ticks = static_cast<u16>(made_.pcs_.size()),
                  .end = end_at(inst.op),
                  .detail = inst.detail,
                  .flags = inst.flags,
                  .imm = inst.imm};
        if (step.end >= Step::End::SideExit) step.puts = list_latest();
        if (inst.op == Op::TrapIf) step.imm = reinterpret_cast<uintptr_t>(&made_.traps_[inst.imm]);
        if (inst.op >= Op::VFromInt) {
            LaneOperation operation{inst,
                                    {block_.insts[inst.a].type, block_.insts[inst.b].type, block_.insts[inst.c].type}};
            if (inst.op == Op::VShuffle) {
                step.c = add_words(block_.vectors[inst.imm], Type::V128);
                operation.operands[2] = Type::V128;
            }
            step.imm = reinterpret_cast<uintptr_t>(&made_.lane_operations_.emplace_back(operation));
        }
        made_.steps_.push_back(step);
        return step.result;
    }

    bool is_to(size_t put, u64 offset) const { return made_.owed_puts_[put].put.offset == offset; }

    void put_late(const ir::Inst& inst) {
        std::erase_if(latest_, [&](size_t put) { return is_to(put, inst.imm); });
        latest_.push_back(made_.owed_puts_.size());
        made_.owed_puts_.push_back({{static_cast<u16>(inst.imm), word_of_[inst.a]},
                                    static_cast<u16>(bytes_of(block_.insts[inst.a].type)),
                                    static_cast<u16>(made_.steps_.size()),
                                    kToTheEnd});
    }

    // Makes steps of the Puts to slots that are about to be read from State.
    void catch_up(const auto& is_read) {
        std::erase_if(latest_, [&](size_t index) {
            const OwedPut& owed = made_.owed_puts_[index];
            if (!is_read(owed.put.offset)) return false;
            made_.steps_.push_back(
                {.run = put_handler_for(ir::type_of_width(8 * owed.size)), .a = owed.put.word, .imm = owed.put.offset});
            return true;
        });
        for (OwedPut& owed : made_.owed_puts_) {
            if (owed.end_step == kToTheEnd && is_read(owed.put.offset))
                owed.end_step = static_cast<u16>(made_.steps_.size());
        }
    }

    u16 list_latest() {
        std::vector<LatePut>& puts = made_.exit_puts_;
        PutList list{static_cast<u32>(puts.size()), 0, 0};
        for (const size_t index : latest_) {
            const auto& [put, size, first_step, end_step] = made_.owed_puts_[index];
            for (size_t word = 0; word < size / sizeof(u64); ++word, ++list.wide)
                puts.push_back({static_cast<u16>(put.offset + word * sizeof(u64)), static_cast<u16>(put.word + word)});
        }
        for (const size_t index : latest_) {
            if (made_.owed_puts_[index].size != sizeof(u32)) continue;
            puts.push_back(made_.owed_puts_[index].put);
            ++list.narrow;
        }
        made_.put_lists_.push_back(list);
        return static_cast<u16>(made_.put_lists_.size() - 1);
    }

    const ir::Block& block_;
    ThreadedBlock& made_;
    std::vector<u16> word_of_;    // word 0 is the zero that a missing operand reads
    std::vector<size_t> latest_;  // of the owed Puts, the last to each slot
};

ThreadedBlock::ThreadedBlock(const ir::Block& block)
    : words_(2), traps_(block.traps), expected_code_(block.expected_code) {
    if (!expected_code_.empty()) code_ = block.code;
    const Maker maker(block, *this);
}

void ThreadedBlock::end_early(const Step& last, State& state) const {
    const auto step = &last - steps_.data();
    for (const OwedPut& owed : owed_puts_) {
        if (owed.first_step > step) break;
        if (step < owed.end_step) owed.put.apply(words_.data(), state, owed.size);
    }
    state.tick += last.ticks - 1;
    state.pc = pcs_[last.ticks - 1];
    if (last.ticks <= uncounted_.size() && last.end != Step::End::Restart) state.uncounted = uncounted_[last.ticks - 1];
}

bool ThreadedBlock::is_stale(const Memory& memory) const {
    const u8* expected = expected_code_.data();
    for (const ir::CodeRange& range : code_) {
        for (u32 done = 0; done < range.size;) {
            std::array<u8, 64> buffer;
            const auto bytes = std::span(buffer).first(std::min<size_t>(buffer.size(), range.size - done));
            const size_t fetched = memory.fetch(range.start + done, bytes);
            if (fetched != bytes.size() || std::memcmp(bytes.data(), expected, fetched) != 0) return true;
            done += bytes.size();
            expected += bytes.size();
        }
    }
    return false;
}

}  // namespace cpu::interpreter
