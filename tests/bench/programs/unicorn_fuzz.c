/* unicorn_fuzz IMAGE RUNS all|two CASE...: the loop of a Unicorn harness for a raw mipsel image whose entry parses a
   buffer. Each run restores the registers and memory, and counts edges in a block hook. The memory is all of its RAM, or
   just the two pages that this parser is known to write. It mutates nothing, and has no fuzzer to talk to. */
#include <stdio.h>
#include <stdlib.h>
#include <unicorn/unicorn.h>

enum { kBase = 0x10000, kRamSize = 0x100000, kInput = 0x20000, kStack = kBase + kRamSize - 0x1000, kPage = 0x1000 };
static const uint32_t kKernel = 0x80000000;
static uint8_t edges[1 << 16];
static uint16_t previous;

static void count_edge(uc_engine* engine, uint64_t address, uint32_t size, void* data) {
    const uint16_t place = address >> 4 ^ address << 8;
    ++edges[place ^ previous];
    previous = place >> 1;
}

int main(int argc, char** argv) {
    static char image[kPage], zeros[kRamSize], cases[256][kPage];
    uint32_t sizes[256], count = argc - 4 < 256 ? argc - 4 : 256;
    const size_t size = fread(image, 1, sizeof image, fopen(argv[1], "rb"));
    for (uint32_t i = 0; i < count; ++i) sizes[i] = fread(cases[i], 1, kPage, fopen(argv[4 + i], "rb"));

    uc_engine* engine;
    uc_hook hook;
    uc_context* start;
    const uint32_t input = kKernel + kInput, stack = kKernel + kStack + kPage - 64, back = kKernel + kBase + 0x8000;
    uc_open(UC_ARCH_MIPS, UC_MODE_MIPS32 | UC_MODE_LITTLE_ENDIAN, &engine);
    uc_mem_map(engine, kBase, kRamSize, UC_PROT_ALL);
    uc_mem_write(engine, kBase, image, size);
    uc_hook_add(engine, &hook, UC_HOOK_BLOCK, count_edge, 0, 1, 0);
    uc_reg_write(engine, UC_MIPS_REG_A0, &input);
    uc_reg_write(engine, UC_MIPS_REG_SP, &stack);
    uc_reg_write(engine, UC_MIPS_REG_RA, &back);
    uc_context_alloc(engine, &start);
    uc_context_save(engine, start);
    for (long run = 0; run < atol(argv[2]); ++run) {
        uc_context_restore(engine, start);
        uc_mem_write(engine, kBase + kPage, zeros, argv[3][0] == 'a' ? kRamSize - kPage : kPage);
        uc_mem_write(engine, kStack, zeros, kPage);
        uc_mem_write(engine, kInput, cases[run % count], sizes[run % count]);
        uc_reg_write(engine, UC_MIPS_REG_A1, &sizes[run % count]);
        previous = 0;
        if (uc_emu_start(engine, kKernel + kBase, back, 0, 0) != UC_ERR_OK) return 1;
    }
}
