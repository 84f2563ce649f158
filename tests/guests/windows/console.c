/* Standard C only, so that the same program on the host gives the expected output. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf back;

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void goodbye(void) { puts("goodbye"); }
static void give_up(int depth) { depth == 0 ? longjmp(back, 7) : give_up(depth - 1); }
__attribute__((constructor)) static void greet(void) { puts("constructed"); }

static void sort(void) {
    int *numbers = calloc(4, sizeof(int)), key = 14;
    numbers = realloc(numbers, 23 * sizeof(int));
    for (int i = 0; i < 23; ++i) numbers[i] = i * 7 % 23;
    qsort(numbers, 23, sizeof(int), compare);
    for (int i = 0; i < 23; ++i) printf("%d ", numbers[i]);
    printf("%d\n", (int)((int *)bsearch(&key, numbers, 23, sizeof(int), compare) - numbers));
    free(numbers);
}

static void files(void) {
    char line[32];
    FILE *file = fopen("/tmp/emustub-absent/notes.txt", "r");
    printf("%d %s\n", file == NULL, strerror(errno));
    file = fopen("notes.txt", "w+");
    fprintf(file, "first %d\nsecond\n", 1);
    rewind(file);
    while (fgets(line, sizeof line, file)) fputs(line, stdout);
    printf("%d\n", feof(file) != 0);
    fseek(file, 2, SEEK_SET);
    ungetc(toupper(fgetc(file)), file);
    printf("%.*s\n", (int)fread(line, 1, 3, file), line);
    fclose(file);
    printf("%d\n", remove("notes.txt"));
}

static void text(void) {
    char words[] = "one, two,three", word[16], out[64];
    int number, hex;
    double real;
    for (char *token = strtok(words, ", "); token; token = strtok(NULL, ", ")) puts(token);
    int count = scanf("%d %15[a-z]%x,%lf", &number, word, &hex, &real);
    sprintf(out, "%d:%+5d|%-6s|%#x|%.3f|%c", count, number, word, hex, real, 'q');
    printf("%s %ld %.4f %s\n", out, strtol("-0x20", NULL, 0), tan(real), strstr(out, "0x"));
}

int main(int argc, char **argv) {
    atexit(goodbye);
    for (int i = 1; i < argc; ++i) printf("[%s]", argv[i]);
    puts(getenv("COLOUR"));
    sort();
    files();
    text();
    int jumped = setjmp(back);
    if (jumped == 0) give_up(3);
    fprintf(stderr, "jumped %d\n", jumped);
    return 42;
}
