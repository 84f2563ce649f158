/* Seeded reads and writes of FILEs, which cross the ends of their buffers in every way. */
#define __USE_MINGW_ANSI_STDIO 0
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "chance.h"

/* As the headers of old compilers have them. */
#ifdef _UCRT
#define OLD_GETC getc
#define OLD_PUTC putc
#define OLD_FEOF feof
#else
#define OLD_GETC(file) (--(file)->_cnt >= 0 ? 0xff & *(file)->_ptr++ : _filbuf(file))
#define OLD_PUTC(c, file) (--(file)->_cnt >= 0 ? 0xff & (*(file)->_ptr++ = (c)) : _flsbuf(c, file))
#define OLD_FEOF(file) ((file)->_flag & _IOEOF)
#endif

static unsigned sum;
static void note(int value) { sum = sum * 31 + value; }

static void write_some(FILE *file) {
    static const char words[] = "a line\nand 12 more\n\n-7.25 words of text that go on";
    const int kind = below(7), size = below(sizeof words), number = below(100000);
    if (kind == 0) note(fputc(words[size % 9], file));
    if (kind == 1) note(OLD_PUTC('\n', file));
    if (kind == 2) note(fputs(words + size, file));
    if (kind == 3) note(fwrite(words, 1, size, file));
    if (kind == 4) note(fprintf(file, " %d ", number));
    if (kind == 5) note(fprintf(file, "%+d\n", number));
    if (kind == 6 && number % 50 == 0) note(fflush(file));
}

static void read_some(FILE *file, int is_binary) {
    char text[128] = "";
    const int kind = below(8), size = below(100);
    int c = 0;
    if (kind == 0) note(fgetc(file));
    if (kind == 1) note(OLD_GETC(file));
    if (kind == 2) note(fgets(text, size + 2, file) != NULL);
    if (kind == 3) text[fread(text, 1, size, file)] = 0;
    if (kind == 4 && (c = getc(file)) != EOF) note(ungetc(c, file)), note(getc(file));
    if (kind == 5) note(fscanf(file, "%99s", text) == 1);
    if (kind == 6) note(fscanf(file, " %c", text) == 1);
    if (kind == 7 && is_binary && size < 10) note(ftell(file));
    for (const char *next = text; *next != 0; ++next) note(*next);
}

static void read_all(const char *name, const char *mode) {
    FILE *file = fopen(name, mode);
    int calls = 0;
    for (; !OLD_FEOF(file) && calls < 1000000; ++calls) read_some(file, mode[1] == 'b');
    printf("%s %s: %d calls, %x, %d %d\n", name, mode, calls, sum, feof(file) != 0, ferror(file));
    fclose(file);
}

int main(void) {
    enum { kFiles = 24 }; /* more than _iob has */
    FILE *files[kFiles];
    char names[kFiles][8];
    for (int i = 0; i < kFiles; ++i) sprintf(names[i], "f%d", i), files[i] = fopen(names[i], i % 2 ? "wb" : "w");
    for (int i = 0; i < 60000; ++i) {
        FILE *file = files[below(kFiles)];
        _lock_file(file), write_some(file), _unlock_file(file);
    }
    for (int i = 0; i < kFiles; ++i) note(fclose(files[i])), read_all(names[i], "r"), read_all(names[i], "rb");

    FILE *both = fopen(names[0], "r+b");
    for (int i = 0; i < 300; ++i) {
        fseek(both, below(20000), SEEK_SET);
        for (int left = below(40); left > 0; --left) i % 2 ? write_some(both) : read_some(both, 1);
    }
    fclose(both), read_all(names[0], "rb");

    long long total = 0;
    int number, count = 0;
    for (double real; scanf("%d,%lf", &number, &real) == 2; ++count) total += number + (long long)(real * 4);
    printf("%d numbers, %I64d, %d\n", count, total, getchar());
}
