#include "cpu/block_former.hpp"

#include <algorithm>
#include <stdexcept>

#include "cpu/append.hpp"
#include "cpu/block_log.hpp"
#include "cpu/instrument.hpp"

namespace cpu {
namespace {

constexpr u32 kMaxTicks = 160;
constexpr size_t kMaxInsts = 4000;
// A long run of straight code is cut where it passes a multiple of this, so that the blocks of two ways into it soon
// become the same ones.
constexpr u64 kCutSpacing = 256;
constexpr u32 kTicksBeforeCut = 32;

}  // namespace

BlockFormer::BlockFormer(const TranslationInput& input, ir::Block& block)
    : input_(input),
      block_(block),
      ir_(block, ir::type_of_width(input.architecture.traits().address_bits), input.architecture.traits().byte_order),
      lifter_(input.architecture.make_lifter(ir_, *this, input.state.mode)),
      pc_(block.start),
      checks_own_bytes_(input.rules == nullptr || input.rules->is_unprotected(block.start)) {
    if (input.rules != nullptr && input.rules->has_host_x87()) ir_.use_host_x87(*input.architecture.traits().x87);
    if (input.instrument != nullptr) {
        ir_.set_listener(*input.instrument);
        input.instrument->begin_block(ir_);
    }
    // The region's entry has checked its own.
    if (input.rules != nullptr && input.memory.virtual_memory() != nullptr && block.start != input.state.pc)
        checked_pages_.push_back(align_down(input.state.pc, kPageSize));
}

// Gives the check, or 0 if none is needed.
ir::Index BlockFormer::check_page(Address address) {
    if (input_.rules == nullptr || input_.memory.virtual_memory() == nullptr) return 0;
    const Address page = align_down(address, kPageSize) & low_bits(input_.architecture.traits().address_bits);
    if (std::find(checked_pages_.begin(), checked_pages_.end(), page) != checked_pages_.end()) return 0;
    checked_pages_.push_back(page);
    return ir_.check_page(input_.rules->check_of(page).value());
}

size_t BlockFormer::fetch(Address start, std::span<u8> bytes) const {
    if (start - fetched_start_ > fetched_size_ || start - fetched_start_ + bytes.size() > fetched_size_) {
        // Not into another page, which may not have been read from its file.
        const size_t size = std::min<size_t>(fetched_.size(), kPageSize - start % kPageSize);
        if (bytes.size() > size) return input_.memory.fetch(start, bytes);
        fetched_start_ = start;
        fetched_size_ = input_.memory.fetch(start, std::span(fetched_).first(size));
    }
    const size_t count = std::min(bytes.size(), fetched_size_ - (start - fetched_start_));
    std::memcpy(bytes.data(), fetched_.data() + (start - fetched_start_), count);
    return count;
}

bool BlockFormer::is_mapped(Address address) const { return input_.memory.is_mapped(address); }

ir::Flow BlockFormer::add_instruction() {
    const Traits& traits = input_.architecture.traits();
    const Address start = pc_;
    ir_.begin_instruction(start, input_.instrument != nullptr ? input_.instrument->begin_instruction(start) : 0);
    check_page(start);
    const ir::Index next_page_check = check_page(start + kLongestInstruction);
    const bool is_outside_window = input_.rules != nullptr && input_.rules->reaches_outside_window(start);
    if (is_outside_window) ir_.begin_outside_window();
    if (const Filter* filter = input_.rules != nullptr ? input_.rules->filter_at(start) : nullptr)
        filter->leave_if_it_may_hold(ir_);
    const unsigned size = lifter_->lift(start);
    if (next_page_check != 0 && traits.code_address(start) % kPageSize + size <= kPageSize) {
        block_.insts[next_page_check] = {};
        checked_pages_.pop_back();
    }
    if ((input_.state.mode & State::kIdleTrapMode) != 0) ir_.trap_if_idle(start);
    note_code(traits.code_address(start), size);
    pc_ = (start + size) & low_bits(traits.address_bits);
    is_at_cut_ = block_.counted && block_.ticks >= kTicksBeforeCut && start / kCutSpacing != pc_ / kCutSpacing;
    ir::Flow flow = ir_.end_instruction(pc_);
    if (is_outside_window) ir_.end_outside_window(flow);
    if (input_.instrument != nullptr) input_.instrument->end_instruction(pc_, flow);
    return flow;
}

bool BlockFormer::is_long() const {
    return is_at_cut_ || block_.ticks >= kMaxTicks || block_.insts.size() >= kMaxInsts;
}

bool BlockFormer::has_room_for(u32 ticks) const { return block_.ticks + ticks <= kMaxTicks; }

bool BlockFormer::can_go_on() {
    // The check on entry says nothing of what a store in the block has changed since.
    if (checks_own_bytes_ ? ir_.stored() : input_.rules->is_unprotected(pc_)) return false;
    // A block that is kept must not depend on a page's being absent.
    std::array<u8, kLongestInstruction> bytes;
    const bool is_fetched =
        pc_ - fetched_start_ < fetched_size_ && pc_ - fetched_start_ + bytes.size() <= fetched_size_;
    return !is_long() && (is_fetched || fetch(pc_, bytes) == bytes.size()) && !input_.rules->must_run_alone(pc_);
}

void BlockFormer::finish(ir::Value computed_target) {
    if (input_.instrument != nullptr) input_.instrument->end_block();
    ir_.exit(computed_target ? computed_target : ir_.address(pc_));
    // An instruction on its own runs seldom, and blocks are made of the same ones.
    if (block_.alone || verifies_all_blocks()) {
        if (const std::string fault = ir::verify(block_); !fault.empty()) throw std::logic_error(fault);
    }
    ir::remove_dead_code(block_);
    if (checks_own_bytes_) copy_code();
}

void BlockFormer::finish_after(const ir::Flow& flow) {
    if (flow.kind == ir::Flow::Kind::Branch) ir_.exit_if(flow.condition, flow.target.constant().value());
    finish(flow.kind == ir::Flow::Kind::Branch ? ir::Value{} : flow.target);
}

void BlockFormer::note_code(Address start, unsigned size) {
    if (!block_.code.empty() && block_.code.back().start + block_.code.back().size == start) {
        block_.code.back().size += size;
    } else {
        append(block_.code, {start, size});
    }
}

void BlockFormer::copy_code() {
    for (const ir::CodeRange& range : block_.code) {
        const size_t before = block_.expected_code.size();
        block_.expected_code.resize(before + range.size);
        input_.memory.fetch(range.start, std::span(block_.expected_code).subspan(before));
    }
}

}  // namespace cpu
