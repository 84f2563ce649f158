// A chain of calls in the shapes that unwinders get wrong. It needs no library, and `start` comes first.
#define FUNCTION __attribute__((noipa, visibility("hidden")))

FUNCTION int level1(int value);
static volatile int sink;

FUNCTION __attribute__((section(".text.start"))) int start(void) { return level1(3) + 1; }

FUNCTION int leaf(int value) { return value * 7 + sink; }

// Its size is known only at run time.
FUNCTION int level5(int value) {
    volatile char room[value + 40];
    room[1] = value;
    return leaf(room[1]) + room[1];
}

// Too large for one instruction to allocate.
FUNCTION int level4(int value) {
    volatile int room[20000];
    room[value] = value;
    return level5(room[value]) + room[value];
}

// Reached through a table.
FUNCTION int level3(int value) {
    switch (value) {
        case 0: return leaf(9) + 1;
        case 1: return leaf(sink) * 3;
        case 2: return leaf(1) + leaf(2);
        case 3: return leaf(5) ^ value;
        case 4: return level4(value) + 5;
        case 5: return leaf(value + 8) - 2;
        default: return 0;
    }
}

// No direct call leads here, and one path needs no frame.
FUNCTION int level2(int value) {
    if (value < 0) return sink;
    return level3(value + 1) + value;
}

FUNCTION int level1(int value) {
    int (*volatile next)(int) = level2;
    return next(value) + value;
}

#if __STDC_HOSTED__
int main(void) { return start(); }
#endif
