#pragma once

#include <bit>
#include <functional>
#include <optional>
#include <string>

#include "cpu/ir/ops.hpp"
#include "cpu/state.hpp"
#include "cpu/stop.hpp"

namespace cpu {
class Supervisor;
}

namespace cpu::ir {

// A place in State. Slots never overlap, and each is always used with one type.
struct Slot {
    u16 offset = 0;
    Type type = Type::None;
};

// `offset` is an offsetof within a CPU's Registers.
constexpr Slot register_slot(size_t offset, Type type) {
    return {static_cast<u16>(offsetof(State, storage) + offset), type};
}
constexpr Slot scratch_slot(size_t index) {
    return {static_cast<u16>(offsetof(State, scratch) + index * sizeof(Vector)), Type::V128};
}
constexpr bool is_scratch(u64 offset) { return offset >= offsetof(State, scratch); }
// Slots are at least four bytes apart, so tables of them stay small.
constexpr size_t kSlotCount = sizeof(State) / 4;
constexpr size_t slot_index(u64 offset) { return offset / 4; }

// A rare instruction, or part of one, as a function that both engines call. It never touches guest memory.
struct Helper {
    enum class Effect : u8 {
        Reads,    // changes nothing
        Scratch,  // changes State::scratch alone, so a fault may still follow
        Writes,   // may change its registers
    };

    u64 (*function)(State&, u64 a, u64 b, u64 c);
    Effect effect = Effect::Writes;
    // The bytes of Registers that it may touch; the JIT keeps the others in host registers. It may also use scratch.
    u16 begin = 0;
    u16 end = sizeof(State::storage);
    bool uses_float_status = false;

    bool touches(u64 state_offset) const {
        return is_scratch(state_offset) ||
               (state_offset >= offsetof(State, storage) + begin && state_offset < offsetof(State, storage) + end);
    }
    bool changes(u64 state_offset) const {
        return effect == Effect::Writes ? touches(state_offset) : effect == Effect::Scratch && is_scratch(state_offset);
    }
};

// The part of a privileged instruction that needs more than a Helper may touch: memory, the MMU or the board. It gives
// nothing if the instruction cannot finish, and then has changed no register and put the reason in the stop.
struct Microcode {
    std::optional<u64> (*function)(Supervisor&, Stop&, u64 a, u64 b, u64 c);
};

// Behind an MMU, a block runs on only while this entry of the soft TLB has this number.
struct PageCheck {
    u32 index;
    u32 number;
};

using Index = u16;  // of an Inst in its Block, and so of its value; 0 is "none"

struct Inst {
    Op op = Op::Nop;
    Type type = Type::None;  // of the result
    // A Lane, a Condition, the scale of an index, the destination of an exit, or of a Begin the bytes of code before it
    // that an Instrument has yet to count.
    u8 detail = 0;
    u8 flags = 0;
    Index a = 0, b = 0, c = 0;
    u64 imm = 0;

    static constexpr u8 kBigEndian = 1;   // Load, Store
    static constexpr u8 kFromStack = 2;   // Load, Store: a non-canonical address is Trap::StackSegment
    static constexpr u8 kForStore = 8;    // Load: the instruction only stores part of this, so it is not seen as a read
    static constexpr u8 kEarly = 4;       // Put: changes the slot only if the ExitIf after it is taken
    static constexpr u8 kLoadsReal = 32;  // Load: a helper computes with it as a real, or as a part of one
    static constexpr u8 kFromDevice = 64;  // Load: it has been reading a device, so an engine may ask the bus at once
    static constexpr u8 kForUpdate = 128;  // Load: the instruction also stores there, so it faults as a store does
    static constexpr u8 kInlined = 1;      // Return: the region has pushed that frame, whose return address is imm

    Lane lane() const { return static_cast<Lane>(detail); }
    Condition condition() const { return static_cast<Condition>(detail); }
    FloatForm form() const { return std::bit_cast<FloatForm>(imm); }
    // Of an ExitIf or Jump: the block of the region that it leads to.
    std::optional<size_t> destination() const { return detail != 0 ? std::optional(detail - 1) : std::nullopt; }
    float chance() const { return flags / 255.F; }  // of an ExitIf: how often it is taken when it is reached
    const Helper& helper() const { return *reinterpret_cast<const Helper*>(imm); }
};

struct TrapInfo {
    Trap trap{};
    u32 code = 0;
    Access access = kNoAccess;
    std::string_view detail;
};

struct CodeRange {
    Address start = 0;
    u32 size = 0;
};

// Typed SSA in a flat vector: one entry, side exits, and a Jump at the end.
struct Block {
    Address start = 0;
    u32 ticks = 0;
    bool alone = false;    // one instruction, for the slow path
    bool counted = false;  // a first translation, which ends at its first branch and counts where that goes
    bool is_join = true;   // or else the only way in is one ExitIf of an earlier block of its region
    std::vector<Inst> insts;
    std::vector<Vector> vectors;
    std::vector<TrapInfo> traps;
    std::vector<CodeRange> code;  // the guest bytes that it was lifted from
    Bytes expected_code;          // if not empty, those bytes, which must be checked on entry: nothing protects them
};

// Blocks that are compiled together. It is entered only at the first, and only slots pass from one to another.
struct CodeRegion {
    static constexpr size_t kMaxBlocks = 64;

    std::vector<Block> blocks;

    const Block& entry() const { return blocks.front(); }
};

inline u8 effects_of(const Inst& inst) {
    if (inst.op == Op::Put && (is_scratch(inst.imm) || (inst.flags & Inst::kEarly) != 0)) return kKept;
    if (inst.op != Op::Helper) return info(inst.op).effects;
    const Helper::Effect effect = inst.helper().effect;
    return effect == Helper::Effect::Reads ? kPure : effect == Helper::Effect::Scratch ? kKept : kChanges;
}

// Removes each Put that is overwritten before anything can see it, and each unused value. The rest get new indices.
void remove_dead_code(Block& block);

// What is wrong with the block's types, or with its order of faults and changes. Empty if nothing is.
std::string verify(const Block& block);

// What the IR itself does not know.
struct Legend {
    std::function<std::string(u16 offset)> slot;
    std::function<std::string(Address pc)> instruction;
};
std::string print(const Block& block, const Legend& legend);

}  // namespace cpu::ir
