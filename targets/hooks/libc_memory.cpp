#include <fmt/core.h>

#include <algorithm>

#include "targets/hooks/call.hpp"
#include "targets/hooks/libc.hpp"

namespace targets::hooks {
namespace {

void fill(Call& call, Address start, u64 size, char value) {
    if (call.probe(start, size, cpu::kWrite)) call.write(start, std::string(size, value));
}

u64 serve_malloc(Call& call) { return call.runtime.heap.allocate(call.machine.memory(), call.word()); }

u64 serve_calloc(Call& call) {
    const auto [count, size] = call.words<2>();
    u64 total = 0;
    return __builtin_mul_overflow(count, size, &total) ? 0 : allocate_zeroed(call, total);
}

u64 serve_realloc(Call& call) {
    const auto [block, size] = call.words<2>();
    if (size != 0 || block == 0) return reallocate(call, block, size);
    release(call, block);
    return 0;
}

u64 serve_free(Call& call) {
    release(call, call.word());
    return 0;
}

u64 serve_memmove(Call& call) {
    const auto [to, from, size] = call.words<3>();
    call.write(to, call.read(from, size));
    return to;
}

u64 serve_memset(Call& call) {
    const auto [start, value, size] = call.words<3>();
    fill(call, start, size, static_cast<char>(value));
    return start;
}

u64 serve_bzero(Call& call) {
    const auto [start, size] = call.words<2>();
    fill(call, start, size, 0);
    return 0;
}

u64 serve_memcmp(Call& call) {
    const auto [a, b, size] = call.words<3>();
    const std::string first = call.read(a, size);
    return std::clamp(first.compare(call.read(b, size)), -1, 1);
}

// It must not read past the match.
u64 serve_memchr(Call& call) {
    const auto [start, value, size] = call.words<3>();
    for (u64 i = 0; i < size && !call.failed(); ++i) {
        if (call.load(start + i, 1) == static_cast<u8>(value)) return start + i;
    }
    return 0;
}

constexpr Function kFunctions[] = {
    {"malloc", serve_malloc},  {"calloc", serve_calloc},   {"realloc", serve_realloc}, {"free", serve_free},
    {"memcpy", serve_memmove}, {"memmove", serve_memmove}, {"memset", serve_memset},   {"bzero", serve_bzero},
    {"memcmp", serve_memcmp},  {"memchr", serve_memchr},
};

}  // namespace

std::span<const Function> memory_functions() { return kFunctions; }

Address allocate_zeroed(Call& call, u64 size) {
    const Address block = call.runtime.heap.allocate(call.machine.memory(), size);
    if (block != 0) fill(call, block, size, 0);
    return block;
}

Address reallocate(Call& call, Address block, u64 size) {
    Heap& heap = call.runtime.heap;
    cpu::Memory& memory = call.machine.memory();
    const auto old_size = heap.size_of(memory, block);
    if (block != 0 && !old_size) {
        call.abort(fmt::format("{:#x} cannot be resized: it is no block that is in use", block));
        return 0;
    }
    if (heap.fits(memory, block, size)) {
        heap.resize(memory, block, size);
        return block;
    }
    const Address moved = heap.allocate(memory, size);
    if (moved == 0 || block == 0) return moved;
    call.write(moved, call.read(block, std::min(size, *old_size)));
    heap.release(memory, block);
    return moved;
}

// A block from elsewhere is left alone: the guest's own allocator may have made it.
void release(Call& call, Address block) {
    Heap& heap = call.runtime.heap;
    cpu::Memory& memory = call.machine.memory();
    if (heap.size_of(memory, block)) {
        heap.release(memory, block);
    } else if (heap.covers(memory, block)) {
        call.abort(fmt::format("{:#x} cannot be freed: it is free already, or its header is overwritten", block));
    }
}

}  // namespace targets::hooks
