/* What emustub has as guest code, at every size and at the end of a page; then folders, the locale and settings. */
#define __USE_MINGW_ANSI_STDIO 0
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define SHOW(expression) printf("%s: %d\n", #expression, (int)(expression))
#define FAILS(expression) printf("%s: %lu\n", #expression, (expression) ? 0 : GetLastError())

static unsigned hash;
static void mix(long value) { hash = hash * 31 + value; }
static void mix_bytes(const char *bytes, int size) { while (size-- > 0) mix(*bytes++); }
static void report(const char *title) { printf("%s %08x\n", title, hash), hash = 0; }
static int sign(int order) { return (order > 0) - (order < 0); }

static void strings(void) {
    char *end = (char *)VirtualAlloc(VirtualAlloc(NULL, 8192, MEM_RESERVE, PAGE_NOACCESS), 4096, MEM_COMMIT, PAGE_READWRITE) + 4096;
    char other[256];
    for (int size = 0; size < 100; ++size) {
        char *text = end - size - 1;
        for (int i = 0; i < size; ++i) text[i] = 100 + (i * 7 + size) % 90;
        text[size] = 0;
        memset(other, '.', sizeof other);
        mix(strlen(text)), strcat(strcpy(other + size % 5, text), text), mix_bytes(other, sizeof other);
        for (int at = 0; at <= size; ++at) {
            strcpy(other, text)[at] ^= 0x81;
            mix(sign(strcmp(text, other))), mix(sign(strncmp(other, text, size / 2))), mix(sign(memcmp(text, other, size)));
            mix(strchr(text, text[at]) - text), mix((char *)memchr(text, text[at], 999) - text);
        }
        mix(strchr(text, 1) == NULL), mix(memchr(text, 1, size + 1) == NULL), mix(strcmp(text, strcpy(other, text)));
        for (int distance = -40; distance <= 40; distance += 3) {
            for (int i = 0; i < 256; ++i) other[i] = i;
            memmove(other + 50 + distance, other + 50, size), memset(other + 150, distance, size), mix_bytes(other, 256);
        }
    }
    report("strings");
    for (int c = -1; c < 256; ++c) {
        mix(!isalpha(c)), mix(!isdigit(c)), mix(!isalnum(c)), mix(!isspace(c)), mix(!isupper(c)), mix(!islower(c));
        mix(toupper(c)), mix(tolower(c));
    }
    report("characters");
}

static int by_first(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }

/* Elements with equal keys differ, so their order shows. */
static void sorting(void) {
    char items[300][7] = {0}, key = 3;
    SHOW(rand());
    for (int count = 0; count < 300; count += 1 + count / 8) {
        for (int i = 0; i < count; ++i) items[i][0] = rand() % (count / 3 + 1), items[i][3] = items[i][6] = i;
        qsort(items, count, sizeof *items, by_first), mix_bytes(*items, sizeof items);
        const char *found = bsearch(&key, items, count, sizeof *items, by_first);
        mix(found ? found - *items : -1);
    }
    report("sorting");
    SHOW((srand(99), rand()));
}

static void heap(void) {
    char *blocks[64] = {0};
    int sizes[64] = {0};
    for (int turn = 0; turn < 3000; ++turn) {
        const int i = rand() % 64, size = rand() % (turn % 9 == 0 ? 30000 : 300) + 1;
        if (turn % 3 == 0) free(blocks[i]), blocks[i] = calloc(sizes[i] = size, 1);
        blocks[i] = realloc(blocks[i], size);
        mix_bytes(blocks[i], size < sizes[i] ? size : sizes[i]);
        mix(size < sizes[i] ? _msize(blocks[i]) >= size : _msize(blocks[i]));  /* Wine 10's may not shrink */
        memset(blocks[i], turn, sizes[i] = size);
    }
    report("heap");
    char *block = HeapReAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, memset(HeapAlloc(GetProcessHeap(), 0, 5), 1, 5), 500);
    SHOW(block[4] + block[5] + block[499] + HeapSize(GetProcessHeap(), 0, block));
    SHOW(malloc(-4096) == NULL && errno == ENOMEM);
}

static void formats(void) {
    char text[64];
    const char *patterns[] = {"%d|%5d|%-5i|", "%05d|%u%%|%lx", "%3X|%08x|%ld", "%+d|%.3d|%o", "%-05d|%00d|%hd", "%c|%3c|%-2c|"};
    for (int i = 0; i < 6; ++i) printf("%d %s\n", sprintf(text, patterns[i], i == 5 ? 'a' : -12, -190, 65601), text);
    printf("%d %s\n", sprintf(text, "%s|%6s|%-6s|%d", "", "ab", "cd", INT_MIN), text);
    printf("%d %s\n", sprintf(text, "%d %s %.1f", 1, (char *)NULL, 2.5), text);
    for (int size = 3; size < 7; ++size) printf("%d %.8s\n", _snprintf(memset(text, '#', 8), size, "%s%d", "ab", 345), text);
    _lock_file(stdout), fputc('a', stdout), fputc('b', stdout), fputs("c", stdout), fputc('d', stdout), fwrite("e", 1, 1, stdout);
    for (int i = 0; i < 6000; ++i) putc('0' + i % 10, stdout);
    _unlock_file(stdout), puts("");
}

static void list(const char *pattern) {
    WIN32_FIND_DATAA found;
    HANDLE search = FindFirstFileA(pattern, &found);
    printf("%s:", pattern);
    for (int goes_on = search != INVALID_HANDLE_VALUE; goes_on; goes_on = FindNextFileA(search, &found))
        printf(" %s %lx %lu", found.cFileName, found.dwFileAttributes, found.nFileSizeLow);
    printf(" %lu\n", GetLastError());
}

static void system_facts(void) {
    char text[MAX_PATH], *name;
    CreateDirectoryA("sub", NULL), fclose(fopen("sub/b[1]", "w"));
    FILE *file = fopen("sub/A.txt", "w");
    SHOW(setvbuf(file, NULL, _IOFBF, 512)), SHOW(setvbuf(file, NULL, 77, 512));
    fputs("four", file), fclose(file);
    list("sub\\*.*"), list("SUB/?.TXT"), list("sub/b[1]"), list("sub/none"), list("none/*");
    puts((GetFullPathNameA("C:\\a\\..\\b/.\\c.d", sizeof text, text, &name), text)), puts(name), puts(_fullpath(text, "C:/x/y/", 99));
    const int types[] = {LOCALE_ILANGUAGE, LOCALE_SDECIMAL, LOCALE_SCURRENCY, LOCALE_SSHORTDATE, LOCALE_S2359, LOCALE_SDAYNAME7,
                         LOCALE_SABBREVDAYNAME7, LOCALE_SMONTHNAME12, LOCALE_SABBREVMONTHNAME12, LOCALE_SNEGATIVESIGN, LOCALE_SNAME,
                         LOCALE_SISO3166CTRYNAME, LOCALE_STIMEFORMAT, LOCALE_IFIRSTDAYOFWEEK};
    for (int i = 0; i < sizeof types / sizeof *types; ++i) printf("%d %s\n", GetLocaleInfoA(0x409, types[i], text, 99), text);
    FAILS(GetLocaleInfoA(0x409, LOCALE_SDAYNAME1, text, 2));
    SHOW(MulDiv(7, -3, 2)), SHOW(MulDiv(1, 1, 0)), SHOW(MulDiv(INT_MAX, 4, 2));
    VARIANT variant = {.vt = VT_BSTR, .bstrVal = SysAllocStringLen(L"wide", 3)};
    SHOW(SysStringLen(variant.bstrVal) + wcslen(variant.bstrVal)), SHOW(VariantClear(&variant) + variant.vt);
    DWORD size = 1;
    FAILS(GetComputerNameA(text, &size)), SHOW(GetComputerNameA(text, &size) && size == strlen(text));
    FAILS(GetUserNameA(text, (size = 1, &size))), SHOW(GetUserNameA(text, &size) && size == strlen(text) + 1);
}

int main(void) { strings(), sorting(), heap(), formats(), system_facts(); }
