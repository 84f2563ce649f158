#pragma once

#include "cpu/types.hpp"

namespace cpu::ir {

enum class Type : u8 { None, I1, I8, I16, I32, I64, V128 };
enum class Lane : u8 { I8, I16, I32, I64, F32, F64, F16 };  // F16 is only converted, to and from F32

constexpr unsigned bits_of(Type type) { return type == Type::I1 ? 1 : 2U << static_cast<unsigned>(type); }
constexpr unsigned bytes_of(Type type) { return bits_of(type) / 8; }
constexpr unsigned bits_of(Lane lane) {
    constexpr u8 kBits[] = {8, 16, 32, 64, 32, 64, 16};
    return kBits[static_cast<u8>(lane)];
}
constexpr Type type_of_width(unsigned bits) { return static_cast<Type>(__builtin_ctz(bits) - 1); }

// Each is next to its opposite.
enum class Condition : u8 { Eq, Ne, LtU, GeU, GtU, LeU, LtS, GeS, GtS, LeS };
constexpr Condition opposite(Condition condition) { return static_cast<Condition>(static_cast<u8>(condition) ^ 1); }

// Whose rules a float operation follows for NaNs, invalid conversions and the denormal flag.
enum class FloatRules : u8 { Sse, MipsLegacy, Mips2008 };

// What a float operation needs besides its operands and lane type.
struct FloatForm {
    bool scalar = true;  // computes lane 0 alone, and takes the other lanes of the result from `a`
    FloatRules rules = FloatRules::Sse;
    Lane from = Lane::F64;  // FConvert's source lanes
    bool truncate = false;  // conversions to integers: toward zero, whatever the rounding mode
    bool signals = false;   // FOrder: a quiet NaN is invalid too
    u8 immediate = 0;  // FCompare: vcmpps's predicate. FRound, FConvert to F16: roundps's control. FMulAdd: `negate`
    bool continues = false;  // the next operation has the other lanes, and the exceptions of both count together
    u8 unused = 0;
};

// The terms of an FMulAdd that change sign, unless they are NaNs.
namespace negate {
constexpr u8 kProduct = 1, kEvenAddends = 2, kOddAddends = 4, kAddends = kEvenAddends | kOddAddends;
}

// What VCrypto does: aesenc and its kin, pclmulqdq of a half of a by a half of b, and x86's SHA instructions.
enum class CryptoStep : u8 {
    AesEncrypt,
    AesEncryptLast,
    AesDecrypt,
    AesDecryptLast,
    MultiplyLowLow,
    MultiplyHighLow,
    MultiplyLowHigh,
    MultiplyHighHigh,
    Sha1Rounds0,
    Sha1Rounds1,
    Sha1Rounds2,
    Sha1Rounds3,
    Sha1NextE,
    Sha1Message1,
    Sha1Message2,
    Sha256Message1,
    Sha256Message2,
    Sha256Rounds,
};

// FOrder's results; they are the x86 flags that comisd leaves.
namespace order {
constexpr u32 kGreater = 0, kLess = 0x01, kEqual = 0x40, kUnordered = 0x45;
}

// An x87 instruction, apart from its address.
struct X87Form {
    enum class Kind : u8 {
        Plain,
        Load,
        Store,
        FromOperand,  // its memory operand is a
        MoveIf,       // fcmov, with a for its condition
        Order,        // gives what FOrder does
        Status,       // gives the status word
    };

    u16 opcode = 0;  // the low three bits of its first byte, and then its ModR/M byte
    u8 size = 0;     // of its memory operand, in bytes
    Kind kind = Kind::Plain;
};

enum Effects : u8 {
    kPure = 0,
    kMayLeave = 1,  // can fault, or hand the instruction to the slow path
    kChanges = 2,   // changes the machine, so nothing that may leave can follow within the instruction
    kExits = 4,
    kKept = 8,  // stays although nothing uses it
};

// Name, operand count, effects. Operands are a, b and c.
// clang-format off
#define CPU_IR_OPS(X)                                                                                                 \
    X(Nop, 0, kPure)                                                                                                  \
    X(Begin, 0, kKept)              /* starts an instruction, and so a tick; imm is its address */                    \
    X(DelaySlot, 1, kKept)          /* what follows belongs to a delay slot, whose branch leads to a */               \
    X(Const, 0, kPure)              /* imm; for V128, an index into Block::vectors */                                 \
    X(Get, 0, kPure)                /* imm is an offset into State */                                                 \
    X(Put, 1, kChanges)                                                                                               \
    X(Forget, 0, kChanges)          /* no result depends on what the slot at imm holds now */                         \
    X(Tick, 0, kPure)               /* State::tick, which a block updates only when it ends */                        \
    X(GetFloatStatus, 0, kPure)                                                                                       \
    X(PutFloatStatus, 1, kChanges)                                                                                    \
    X(Helper, 3, kKept)             /* imm points to a Helper, which states its effects */                            \
    X(Count, 2, kKept)              /* adds b to an Instrument's counter of `detail` bytes, at the host's imm + a */  \
    /* Memory. The address is a + (b << scale) + imm, wrapped to a's width; b is optional. */                         \
    X(Load, 2, kMayLeave)                                                                                             \
    X(Store, 3, kMayLeave)          /* stores c */                                                                    \
    X(Probe, 2, kMayLeave)          /* faults as a store of one byte would, and changes nothing */                    \
    /* Control */                                                                                                     \
    X(TrapIf, 2, kMayLeave)         /* if a; b is an optional address, imm an index into Block::traps */              \
    X(LeaveIf, 1, kMayLeave)        /* if a, the instruction must run alone, where this does nothing */               \
    X(RestartIf, 1, kMayLeave)      /* if a, the instruction starts again, in the block that begins with it */        \
    X(ExitIf, 1, kExits)            /* if a, the instruction is done and the next is at imm */                        \
    X(Jump, 1, kExits)                                                                                                \
    X(Call, 3, kMayLeave)           /* pushes a shadow frame: entry a, stack pointer b, slot c, return address imm */ \
    X(CallIf, 3, kMayLeave)         /* likewise without a slot, if c */                                               \
    X(Return, 2, kMayLeave)         /* pops the frame that returns to a with stack pointer b; see kInlined */         \
    X(ReturnSlot, 1, kChanges)      /* the newest frame's return address now lies at a */                             \
    X(CheckPage, 0, kMayLeave)      /* imm is a PageCheck */                                                          \
    X(Microcode, 3, kMayLeave | kChanges) /* imm points to a Microcode; only in an instruction that runs alone */     \
    /* An instruction of the host's x87, for an engine that has one. Each leaves if any exception is unmasked. */     \
    X(X87, 1, kMayLeave | kChanges)       /* imm is an X87Form; a is optional */                                      \
    X(X87Access, 3, kMayLeave | kChanges) /* the address is as a Load's, and the constant c is the X87Form */         \
    /* Integers. Those from Mul to ByteSwap take I32 or I64. */                                                       \
    X(Add, 2, kPure) X(Sub, 2, kPure) X(And, 2, kPure) X(Or, 2, kPure) X(Xor, 2, kPure)                               \
    X(Mul, 2, kPure) X(MulHighU, 2, kPure) X(MulHighS, 2, kPure)                                                      \
    X(DivU, 3, kMayLeave) X(DivS, 3, kMayLeave) /* a:b / c; Trap::Divide unless the quotient fits */                  \
    X(Shl, 2, kPure) X(Shr, 2, kPure) X(Sar, 2, kPure) X(Rotr, 2, kPure) /* by b modulo the width */                  \
    X(LeadingZeros, 1, kPure) X(TrailingZeros, 1, kPure) X(Popcount, 1, kPure) X(ByteSwap, 1, kPure)                  \
    X(ZeroExtend, 1, kPure) X(SignExtend, 1, kPure) X(Truncate, 1, kPure)                                             \
    X(Widen, 1, kPure)              /* the new bits are unspecified, and must never be read */                        \
    X(Compare, 2, kPure)                                                                                              \
    X(Select, 3, kPure)             /* a ? b : c, on integers */                                                      \
    /* Vectors. Each is the SSE instruction beside it, and exists for the lanes that AVX2 has. */                     \
    X(VFromInt, 1, kPure)           /* movd, movq: I32 or I64 in the low bits, zeros above */                         \
    X(VExtract, 1, kPure)           /* lane imm */                                                                    \
    X(VInsert, 2, kPure)            /* a with lane imm replaced by the integer b */                                   \
    X(VShuffle, 2, kPure)           /* byte i is byte vectors[imm][i] of b:a (a is 0 to 15), or 0 for 0x80 */         \
    X(VLookup, 2, kPure)            /* pshufb */                                                                      \
    X(VBlend, 3, kPure)             /* pblendvb, blendvps, blendvpd: b where c's lane is negative, else a */          \
    X(VSigns, 1, kPure)             /* pmovmskb, movmskps, movmskpd: an I32 */                                        \
    X(VIsZero, 1, kPure)            /* an I1 */                                                                       \
    X(VAnd, 2, kPure) X(VOr, 2, kPure) X(VXor, 2, kPure)                                                              \
    X(VAndNot, 2, kPure)            /* ~a & b */                                                                      \
    X(VAdd, 2, kPure) X(VAddSatS, 2, kPure) X(VAddSatU, 2, kPure)                                                     \
    X(VSub, 2, kPure) X(VSubSatS, 2, kPure) X(VSubSatU, 2, kPure)                                                     \
    X(VMinS, 2, kPure) X(VMinU, 2, kPure) X(VMaxS, 2, kPure) X(VMaxU, 2, kPure)                                       \
    X(VEqual, 2, kPure) X(VGreater, 2, kPure) X(VAverage, 2, kPure) X(VAbs, 1, kPure)                                 \
    X(VSign, 2, kPure)              /* psign */                                                                       \
    X(VMul, 2, kPure) X(VMulHighS, 2, kPure) X(VMulHighU, 2, kPure)                                                   \
    X(VMulHighRound, 2, kPure)      /* pmulhrsw */                                                                    \
    X(VMulEvenS, 2, kPure) X(VMulEvenU, 2, kPure) /* pmuldq, pmuludq; the lane is I32 */                              \
    X(VMulAddPairs, 2, kPure)       /* pmaddubsw (I8), pmaddwd (I16) */                                               \
    X(VSumAbsDiff, 2, kPure)        /* psadbw */                                                                      \
    X(VShl, 2, kPure) X(VShr, 2, kPure) X(VSar, 2, kPure) /* by the integer b; a count past the width saturates */    \
    X(VShlEach, 2, kPure) X(VShrEach, 2, kPure) X(VSarEach, 2, kPure) /* likewise, by the lanes of b */               \
    X(VInterleaveLow, 2, kPure) X(VInterleaveHigh, 2, kPure)                                                          \
    X(VPackS, 2, kPure) X(VPackU, 2, kPure) /* packss, packus; the lane is the source's */                            \
    X(VCrypto, 3, kPure)            /* imm is a CryptoStep. It may overwrite State::scratch */                        \
    /* Floats, under State::float_status; imm holds a FloatForm. An unmasked exception is Trap::Float. */             \
    X(FAdd, 2, kMayLeave) X(FSub, 2, kMayLeave) X(FMul, 2, kMayLeave) X(FDiv, 2, kMayLeave)                           \
    X(FMin, 2, kMayLeave) X(FMax, 2, kMayLeave) X(FCompare, 2, kMayLeave) /* with Sse rules only */                   \
    X(FSqrt, 2, kMayLeave) X(FRound, 2, kMayLeave) /* of b */                                                         \
    X(FConvert, 2, kMayLeave)       /* b's lanes to the op's: F32 <-> F64; if packed, I32 <-> either, F16 <-> F32 */  \
    X(FFromInt, 2, kMayLeave)       /* a with lane 0 replaced by the signed I32 or I64 b */                           \
    X(FMulAdd, 3, kMayLeave)        /* a + b * c, rounded once */                                                     \
    X(FToInt, 1, kMayLeave)         /* lane 0 as an I32 or I64 */                                                     \
    X(FOrder, 2, kMayLeave)         /* how lane 0 of a compares with b's, as an I32 */

enum class Op : u8 {
#define X(name, operands, effects) name,
    CPU_IR_OPS(X)
#undef X
};

struct OpInfo {
    const char* name;
    u8 operands;
    u8 effects;
};

inline constexpr OpInfo kOps[] = {
#define X(name, operands, effects) {#name, operands, effects},
    CPU_IR_OPS(X)
#undef X
};
// clang-format on

constexpr const OpInfo& info(Op op) { return kOps[static_cast<u8>(op)]; }
constexpr bool is_float(Op op) { return op >= Op::FAdd; }
constexpr bool is_vector(Op op) { return op >= Op::VFromInt && !is_float(op); }

}  // namespace cpu::ir
