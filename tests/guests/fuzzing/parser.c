/* Parses a header and its records. The name in a record of type 'N' overflows its buffer. It needs no library. */
typedef unsigned char u8;

static _Alignas(4096) unsigned records; /* apart from the code, as in most firmware */

static __attribute__((noinline)) unsigned checksum(const u8* bytes, unsigned length) {
    unsigned sum = 0;
    while (length--) sum = sum * 31 + *bytes++;
    return sum;
}

static __attribute__((noinline)) unsigned take_record(u8 type, const u8* value, unsigned length) {
    u8 name[24];
    switch (type) {
        case 'C': return checksum(value, length);
        case 'F': return length == 1 && value[0] < 8 ? 1u << value[0] : 0;
        case 'N':
            for (unsigned i = 0; i < length; ++i) name[i] = value[i];
            return checksum(name, 4) + 1;
        default: return 0;
    }
}

__attribute__((section(".text.start"), noinline)) int parse(const u8* data, unsigned size) {
    if (records != 0) __builtin_trap(); /* what an earlier run has left */
    if (size < 4 || *(const unsigned*)data != 0x8d5a17c3) return -1;
    unsigned sum = 0;
    for (unsigned at = 4; at + 2 <= size && at + 2 + data[at + 1] <= size; at += 2 + data[at + 1], ++records)
        sum += take_record(data[at], data + at + 2, data[at + 1]);
    return sum + records;
}

#if __STDC_HOSTED__
#include <stdio.h>

/* Reads the file that it is given, or else stdin. */
int main(int argc, char** argv) {
    static unsigned words[1024];
    FILE* file = argc > 1 ? fopen(argv[1], "rb") : stdin;
    printf("%d\n", parse((const u8*)words, fread(words, 1, sizeof words, file)));
}
#endif
