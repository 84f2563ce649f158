/* Overflows a buffer of 16 bytes with 80, in the way that the first argument names. */
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noipa))

char text[80];
volatile int length = sizeof text;
static int at;

APART void keep(char* buffer) {}

APART int by_loop(void) {
    char buffer[16];
    for (at = 0; at < length; at++) ((volatile char*)buffer)[at] = 'D';
    keep(buffer);
    return 1;
}

APART int by_strcpy(void) {
    char buffer[16];
    strcpy(buffer, text);
    keep(buffer);
    return 1;
}

APART int by_read(void) {
    char buffer[16];
    read(0, buffer, length);
    keep(buffer);
    return 1;
}

int main(int argc, char** argv) {
    volatile char margin[256];
    memset(text, 'D', sizeof text - 1);
    margin[0] = argv[1][0];
    return (margin[0] == 'l' ? by_loop() : margin[0] == 's' ? by_strcpy() : by_read()) + margin[0];
}
