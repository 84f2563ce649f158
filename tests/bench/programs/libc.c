/* Work that is mostly calls of the C library, and some that has none. The argument names the kind. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define strcasecmp _stricmp
static CRITICAL_SECTION section;
#define SET_UP() (InitializeCriticalSection(&section), TlsAlloc())
#define LOCK() EnterCriticalSection(&section)
#define UNLOCK() LeaveCriticalSection(&section)
#define GET(key) TlsGetValue(key)
#define SET(key, value) TlsSetValue(key, value)
/* As Microsoft's compiler has it. mingw links in functions of its own. */
#define IMPORTED(name) (void*)GetProcAddress(LoadLibraryA("ucrtbase.dll"), #name)
#else
#include <pthread.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t first_key;
#define SET_UP() (pthread_key_create(&first_key, NULL), first_key)
#define LOCK() pthread_mutex_lock(&mutex)
#define UNLOCK() pthread_mutex_unlock(&mutex)
#define GET(key) pthread_getspecific(key)
#define SET(key, value) pthread_setspecific(key, value)
#define IMPORTED(name) name
#endif

static unsigned state = 1;
static unsigned next(void) { return (state = state * 1664525 + 1013904223) >> 8; }
static int by_value(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }
static int by_text(const void* a, const void* b) { return strcmp(*(char* const*)a, *(char* const*)b); }

static unsigned compute(int count) {
    static char composite[1 << 20];
    unsigned sum = 0;
    for (int round = 0; round < count / 4000; ++round) {
        for (unsigned i = 2; i < sizeof composite; ++i) {
            if (composite[i] == (char)(round + 1)) continue;
            sum += i ^ next();
            for (unsigned j = 2 * i; j < sizeof composite; j += i) composite[j] = round + 1;
        }
    }
    return sum;
}

static unsigned heap(int count) {
    static char* blocks[4096];
    unsigned sum = 0;
    for (int i = 0; i < 50 * count; ++i) {
        char** place = &blocks[next() % 4096];
        sum += *place != NULL ? **place : 0;
        free(*place);
        *(*place = malloc(next() % 200 + 1)) = i % 100;
    }
    return sum;
}

static unsigned strings(int count) {
    char first[256] = {0}, second[512];
    unsigned sum = 0;
    for (int i = 0; i < 20 * count; ++i) {
        const size_t size = next() % 100 + 1;
        memset(first, 'a' + i % 26, size);
        first[size] = 0;
        memcpy(second, first, strlen(first) + 1);
        sum += strlen(strcat(second, first)) + (strcmp(first, second) < 0) + (strchr(second, 'q') != NULL) + toupper(*first);
    }
    return sum;
}

static unsigned sort(int count) {
    int* numbers = malloc(5 * count * sizeof *numbers);
    for (int i = 0; i < 5 * count; ++i) numbers[i] = next();
    qsort(numbers, 5 * count, sizeof *numbers, by_value);
    return numbers[count];
}

static unsigned format(int count) {
    char text[64];
    unsigned sum = 0;
    for (int i = 0; i < 4 * count; ++i) sum += sprintf(text, "%d: %s %08x", i, "name", next());
    return sum;
}

static unsigned mixed(int count) {
    char **words = malloc(count * sizeof *words), text[64];
    unsigned sum = 0;
    for (int i = 0; i < count; ++i) {
        sprintf(text, "word%u", next());
        memcpy(words[i] = malloc(strlen(text) + 1), text, strlen(text) + 1);
    }
    qsort(words, count, sizeof *words, by_text);
    for (int i = 0; i < count; ++i) sum = sum * 3 + strlen(words[i]), free(words[i]);
    return sum;
}

static unsigned print(int count) {
    for (int i = 0; i < count; ++i) printf("line %d of %s\n", i, "many");
    return 0;
}

static unsigned lines(int count) { return setvbuf(stdout, NULL, _IOLBF, BUFSIZ), print(count); }

static unsigned sines(int count) {
    double sum = 0;
    for (int i = 0; i < 10 * count; ++i) sum += sin(i / 1000.0);
    return sum;
}

static unsigned maths(int count) {
    double (*const functions[])(double) = {IMPORTED(sin),  IMPORTED(cos),  IMPORTED(exp),  IMPORTED(log),
                                           IMPORTED(sqrt), IMPORTED(atan), IMPORTED(floor)};
    double (*const power)(double, double) = IMPORTED(pow);
    double sum = 0;
    for (int i = 0; i < 5 * count; ++i) {
        const double x = (next() + 1) / 4e6;
        for (size_t j = 0; j < sizeof functions / sizeof *functions; ++j) sum += functions[j](x);
        sum += power(x, 1.7);
    }
    return sum / 100;
}

static unsigned words(int count) {
    char line[80];
    unsigned sum = 0;
    for (int i = 0; i < 5 * count; ++i) {
        strncpy(line, "Name = value; 1234, 0x7f, 2.5, the/last/Word" + i % 3, sizeof line);
        sum += strrchr(line, '/') - strstr(line, "last") + strcspn(line, ";");
        for (char* word = strtok(line, " ,;"); word != NULL; word = strtok(NULL, " ,;"))
            sum += atoi(word) + strtol(word, NULL, 0) + !strcasecmp(word, "VALUE") + !ispunct(*word);
    }
    return sum;
}

static unsigned reals(int count) {
    char text[64];
    unsigned sum = 0;
    for (int i = 0; i < 2 * count; ++i) sum += sprintf(text, "%.3f %g", next() / 777.0, next() / 99.0), sum += atof(text);
    return sum;
}

static unsigned copy(int count) {
    FILE* file = fopen("scratch", "w+");
    unsigned sum = 0;
    for (int i = 0; i < 50 * count; ++i) fputc(i % 50 == 0 ? '\n' : 'a' + i % 26, file);
    rewind(file);
    for (int c; (c = fgetc(file)) != EOF;) sum += c;
    rewind(file);
    for (char line[80]; fgets(line, sizeof line, file) != NULL;) sum += line[0];
    return fclose(file), remove("scratch"), sum;
}

static unsigned scan(int count) {
    FILE* file = fopen("scratch", "w+");
    unsigned sum = 0, number;
    for (int i = 0; i < 3 * count; ++i) fprintf(file, "%u name\n", next());
    rewind(file);
    for (char name[16]; fscanf(file, "%u %15s", &number, name) == 2;) sum += number + name[0];
    return fclose(file), remove("scratch"), sum;
}

static unsigned locks(int count) {
    const unsigned key = SET_UP();
    for (int i = 0; i < 50 * count; ++i) LOCK(), SET(key, (char*)GET(key) + 1), UNLOCK();
    return (size_t)GET(key);
}

int main(int count, char** arguments) {
    static const struct {
        const char* name;
        unsigned (*work)(int);
    } kinds[] = {{"compute", compute}, {"heap", heap},   {"strings", strings}, {"sort", sort},
                 {"format", format},   {"mixed", mixed}, {"lines", lines},     {"print", print},
                 {"sines", sines},     {"maths", maths}, {"words", words},     {"reals", reals},
                 {"copy", copy},       {"scan", scan},   {"locks", locks}};
    for (size_t i = 0; count == 3 && i < sizeof kinds / sizeof *kinds; ++i) {
        if (strcmp(arguments[1], kinds[i].name) == 0) return printf("%u\n", kinds[i].work(20000 * atoi(arguments[2]))) < 0;
    }
    return 2;
}
