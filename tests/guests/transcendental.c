/* Runs fsin and its kin. With an argument it prints results from all over their tables, and otherwise a digest of the
   whole x87 after each, from many states. */
#include <stdio.h>
#include <string.h>

#define EACH(X) X(fsin) X(fcos) X(fptan) X(f2xm1) X(fpatan) X(fyl2x) X(fyl2xp1)

static struct {
    unsigned control, status, tags, last[4];
    unsigned char stack[8][10];
} before, after;

#define DEFINE(name) \
    static void run_##name(void) { asm volatile("frstor %1; " #name "; fnsave %0" : "=m"(after) : "m"(before)); }
EACH(DEFINE)

static unsigned state = 1;
static unsigned next(void) { return (state = state * 1664525 + 1013904223) >> 8; }

static void fill(int place, int is_plain) {
    static const unsigned short kExponents[] = {0, 1, 0x3c00, 0x3fb0, 0x403d, 0x403e, 0x4400, 0x7ffe, 0x7fff};
    unsigned char* bytes = before.stack[place];
    const int is_short = !is_plain && next() % 8 == 0;
    for (int i = 0; i < 8; ++i) bytes[i] = is_short ? 0 : next();
    if (is_plain || next() % 16 != 0) bytes[7] |= 0x80;
    unsigned short exponent = is_plain || next() % 4 != 0 ? 0x3ff4 + next() % 14 : kExponents[next() % 9];
    exponent |= next() % 2 << 15;
    memcpy(bytes + 8, &exponent, 2);
}

static void print_results(const char* name, void (*run)(void)) {
    for (int i = 0; i < 4000; ++i) {
        before.control = 0x37f, before.status = 0, before.tags = 0xfff0;
        fill(0, 1), fill(1, 1);
        const int exponent = (before.stack[0][9] & 0x7f) << 8 | before.stack[0][8];
        if (exponent >= (!strcmp(name, "f2xm1") ? 0x3fff : !strcmp(name, "fyl2xp1") ? 0x3ffd : 0x7fff)) continue;
        run();
        printf("%s ", name);
        for (int byte = 10; byte-- > 0;) printf("%02x", after.stack[strcmp(name, "fptan") == 0][byte]);
        puts("");
    }
}

static void print_digest(const char* name, void (*run)(void)) {
    unsigned digest = 0;
    for (int i = 0; i < 5000; ++i) {
        before.control = 0x7f | (next() & 0xf00);
        before.status = next() & (next() % 8 == 0 ? 0x7f7f : 0x7f3f);
        before.tags = next() % 8 == 0 ? (next() & 0x5555) * 3 : 0;
        for (int place = 0; place < 8; ++place) fill(place, 0);
        run();
        for (size_t byte = 0; byte < sizeof after; ++byte) digest = digest * 31 + ((unsigned char*)&after)[byte];
    }
    printf("%s %08x\n", name, digest);
}

int main(int count, char** words) {
#define PRINT(name) (count > 1 ? print_results : print_digest)(#name, run_##name);
    EACH(PRINT)
}
