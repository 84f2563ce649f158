/* The program that the debugger tests work on. Its first argument picks a scene. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int total;
volatile int spins, leave, caught;
unsigned char bytes[8192];
__thread int per_thread = 77;

int add(int a, int b) {
    int sum = a + b;
    return sum;
}

double scale(double x, int n, float y) { return x * n + y; }

int answer(void) { return 41; }

int seven(int a, int b, int c, int d, int e, int f, int g) { return add(a + b + c, d + e + f) + g; }

void done(void) {}

void on_signal(int number) { caught = number; }

static int tour(void) {
    total = seven(1, 2, 3, 4, 5, 6, 7);
    for (int i = 0; i < 100; i++) total = add(total, i);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    mmap((void*)0x20000000, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    char* text = malloc(64);
    snprintf(text, 64, "total %d answer %d", total, answer());
    puts(text);
    done();
    return 7;
}

static int spin(void) {
    signal(SIGUSR1, on_signal);
    while (!leave) spins += answer();
    return caught;
}

static int echo(void) {
    char line[64];
    return write(1, line, read(0, line, sizeof line)) < 0;
}

static int fill(void) {
    for (int i = 0; i < 100; i++) bytes[i] = 1;
    bytes[4100] = 1;
    done();
    return 0;
}

void overflow(char* buffer, int size) {
    for (int i = 0; i < size; i++) buffer[i] = 'D';
}

int smash(void) {
    char buffer[8];
    overflow(buffer, 48);
    return buffer[0];
}

int main(int argc, char** argv) {
    const char* scene = argc > 1 ? argv[1] : "tour";
    if (!strcmp(scene, "spin")) return spin();
    if (!strcmp(scene, "echo")) return echo();
    if (!strcmp(scene, "fill")) return fill();
    if (!strcmp(scene, "smash")) return smash();
    if (!strcmp(scene, "fault")) return *(volatile int*)0x1234;
    if (!strcmp(scene, "arguments")) {
        for (int i = 2; i < argc; i++) printf("<%s>", argv[i]);
        return 0;
    }
    return tour();
}
