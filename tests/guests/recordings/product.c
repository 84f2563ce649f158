/* The program in windows-1.rec, as clang builds it for x86_64-pc-windows-msvc with no start-up code.
   The emustub that recorded it did not serve _stat, so it also shows that new imports disturb no recording. */
int printf(const char *format, ...);
void *malloc(unsigned long long size);
void exit(int status);

void start(void) {
    int *product = malloc(sizeof *product);
    *product = 6 * 7;
    printf("6 times 7 is %d\n", *product);
    exit(3);
}
