/* Seeded calls of the functions on strings and numbers, a line for each. */
#define __USE_MINGW_ANSI_STDIO 0
#define __NO_ISOCEXT
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

#include "chance.h"

static int sign(int value) { return (value > 0) - (value < 0); }
#define PLACE(found, text) ((found) ? (int)((found) - (text)) : -1)

static void make_text(char *text, wchar_t *wide, int most, const char *letters) {
    const int size = below(most + 1);
    for (int i = 0; i < size; ++i) wide[i] = (unsigned char)(text[i] = letters[below(strlen(letters))]);
    wide[size] = text[size] = 0;
}

static void show(const char *bytes, int size) {
    unsigned sum = 0;
    for (int i = 0; i < size; ++i) sum = sum * 31 + bytes[i];
    printf(" %x", sum);
}

static void strings(void) {
    char a[64], b[64], to[160];
    wchar_t wa[64], wb[64], wto[160];
    make_text(a, wa, 50, "abAB_, \xe9"), make_text(b, wb, below(2) ? 3 : 40, "abAB_, \xe9");
    const int limit = below(45), c = "ab\xe9z"[below(5)];
    printf("%d %d", sign(strcoll(a, b)), (int)strnlen(a, limit));
    /* Wine's take the characters as signed. */
    if (!strchr(a, 0xe9) && !strchr(b, 0xe9)) printf(" %d %d", sign(_stricmp(a, b)), sign(_strnicmp(a, b, limit)));
    printf(" %d %d %d", PLACE(strrchr(a, c), a), PLACE(strstr(a, b), a), PLACE(strpbrk(a, b), a));
    printf(" %d %d %d", (int)strspn(a, b), (int)strcspn(a, b), PLACE((char *)memchr(a, c, strlen(a)), a));
    printf(" %d %d %d", sign(wcscmp(wa, wb)), sign(wcsncmp(wa, wb, limit)), sign(_wcsnicmp(wa, wb, limit)));
    printf(" %d %d %d", PLACE(wcschr(wa, c & 0xff), wa), PLACE(wcsrchr(wa, c & 0xff), wa), *wa ? PLACE(wcsstr(wa, wb), wa) : 0);
    printf(" %d %d %d", PLACE(wcspbrk(wa, wb), wa), (int)wcsspn(wa, wb), (int)wcscspn(wa, wb));
    memset(to, '#', sizeof to), memset(wto, '#', sizeof wto);
    strncpy(to, a, limit), show(to, sizeof to);
    _strrev(_strupr(strncat(strcpy(to, a), b, limit))), show(to, sizeof to);
    strcpy_s(to, 64, b), strcat_s(to, 128, a), _strlwr(to), show(to, sizeof to);
    wcsncpy(wto, wa, limit), show((char *)wto, sizeof wto);
    wcscat(wcsncat(wcscpy(wto, wa), wb, limit), wb), show((char *)wto, sizeof wto);
    for (char *word = strtok(a, ", "); word != NULL; word = strtok(NULL, "_ ")) printf(" %d", (int)(word - a));
    putchar('\n');
}

static void integers(void) {
    static const char *const starts[] = {"", "", "", " ", "\t-", "-", "+", "0x1", "-0Xf", "0", "214748364", "429496729",
                                         "-214748364", "922337203685477580", "1844674407370955161"};
    static const int radixes[] = {0, 10, 10, 16, 2, 8, 36};
    char text[64], *end;
    wchar_t wide[64], *wide_end;
    const char *start = ONE_OF(starts);
    make_text(text + sprintf(text, "%s", start), wide, below(2) ? 2 : 20, "0123456789012345678901234567890aF ");
    const int radix = ONE_OF(radixes);
    mbstowcs(wide, text, 64);
#define PARSE(function, from, end) \
    do { \
        errno = 0; \
        const long long value = function(from, &end, radix); \
        printf(" %I64d %d %d", value, (int)(end - from), errno); \
    } while (0)
    printf("[%s] %d", text, radix);
    PARSE(strtol, text, end);
    PARSE(_strtoi64, text, end);
    if (!strchr(text, '-')) {
        PARSE(strtoul, text, end);
        PARSE(_strtoui64, text, end);
        PARSE(wcstoul, wide, wide_end);
    }
    const long long value = (long long)any_bits() >> below(64);
    printf(" %s", _itoa(value, text, radix ? radix : 7));
    printf(" %s", _i64toa(value, text, radix ? radix : 7));
    printf(" %s", _ultoa(value, text, 10));
    printf(" %d %I64d %I64u %20I64x %-12d|%012u\n", atoi(_ltoa(value, text, 10)), value, value, value, (int)value, (int)value);
}

static void reals(void) {
    static const char *const patterns[] = {"%f", "%.2f", "%12.3f", "%-9.1f|", "%08.2f", "%.0f", "%g", "%.14g", "%.3g", "%9.1g"};
    static const double scales[] = {1, 10, 8, 1000, 7, 1e6, 3e7, 1e9};
    char text[80], word[8] = "", c = 0, *end;
    double (*parse)(const char *, char **) = (void *)GetProcAddress(LoadLibraryA(LIBRARY), "strtod");
    const int digits = (int)any_bits() >> below(32);
    volatile double value = digits / ONE_OF(scales);
    printf(ONE_OF(patterns), value);
    const int whole = below(2) ? below(100000) : 0, fraction = below(1000000), power = below(50) - 25;
    sprintf(text, below(2) ? "%d.%03de%d x" : "-%d.%d 1", whole, fraction, power);
    const double parsed = parse(text, &end);
    show((const char *)&parsed, sizeof parsed);
    double wide = 0;
    int number = 0;
    unsigned hex = 0;
    long long large = 0;
    printf(" %d %d", (int)(end - text), sscanf(text, "%lf%c", &wide, &c));
    show((const char *)&wide, sizeof wide);
    wchar_t unused[16];
    make_text(text + sprintf(text, "%d,%I64d ", digits, (long long)digits * 99999), unused, 12, "abc12 ");
    const int count = sscanf(text, "%d,%I64d %x%3s", &number, &large, &hex, word);
    printf(" %d %d %I64d %x [%.2s] %s\n", count, number, large, count > 2 && strlen(text) < 28 ? hex : 0, word, word);
}

int main(void) {
    for (int c = -1; c < 128; ++c) {
        printf("%d%d%d%d%d%d%d%d%d%d%d %d %d\n", !isupper(c), !islower(c), !isalpha(c), !isdigit(c), !isxdigit(c),
               !isalnum(c), !isspace(c), !ispunct(c), !iscntrl(c), !isgraph(c), !isprint(c), tolower(c), toupper(c));
    }
    for (int i = 0; i < 3000; ++i) strings(), integers(), reals();
}
