/* The program in linux-1.rec. It asks the host one question of each kind, with no C library, on x86-64. */
static long call(long number, long a, long b, long c) {
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return result;
}

enum { kRead, kWrite, kOpen, kStat = 4, kIoctl = 16, kSleep = 35, kFork = 57, kExit = 60, kWait = 61, kList = 217 };
enum { kTime = 228, kRandom = 318 };

char buffer[512];
int status = 1;

int twice(int x) { return 2 * x; }

void copy(long from) { call(kWrite, 1, (long)buffer, call(kRead, from, (long)buffer, sizeof buffer)); }

void _start(void) {
    static const long pause[2] = {0, 1000000};
    copy(0);
    call(kStat, (long)"/data/text", (long)buffer, 0);
    call(kList, call(kOpen, (long)"/data", 0, 0), (long)buffer, sizeof buffer);
    call(kIoctl, 1, 0x5401, (long)buffer);
    call(kTime, 0, (long)buffer, 0);
    call(kRandom, (long)buffer, 16, 0);
    if (call(kFork, 0, 0, 0) == 0) {
        call(kSleep, (long)pause, 0, 0);
        copy(call(kOpen, (long)"/data/text", 0, 0));
        call(kExit, 0, 0, 0);
    }
    call(kWait, -1, 0, 0);
    call(kExit, twice(status), 0, 0);
}
