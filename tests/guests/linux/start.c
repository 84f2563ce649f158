/* What a program finds at its start. */
#include "show.h"

#include <link.h>
#include <math.h>
#include <sys/auxv.h>

extern const ElfW(Ehdr) __ehdr_start;
static __thread int local = 41;
static char zeros[100000];

int main(int argc, char** argv, char** envp) {
    for (int i = 1; i < argc; ++i) printf("[%s]\n", argv[i]);
    printf("%s\n", getenv("GREETING"));
    SHOW(envp == argv + argc + 1);
    SHOW(((long*)argv)[-1] == argc);
    SHOW((uintptr_t)(argv - 1) % 16);
    SHOW(argv[1] == argv[0] + strlen(argv[0]) + 1);
    SHOW(strcmp((char*)getauxval(AT_EXECFN), argv[0]));
    SHOW(getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    SHOW(getauxval(AT_PHNUM) == __ehdr_start.e_phnum);
    SHOW(getauxval(AT_PAGESZ));
    SHOW(getauxval(AT_UID) == getuid());
    SHOW(getauxval(AT_RANDOM) != 0);
    SHOW(++local);
    SHOW(memchr(zeros, 1, sizeof zeros) == NULL);
    printf("%.10f\n", sqrt(argc) * 1.5);
    char path[4096] = "";
    SHOW(readlink("/proc/self/exe", path, sizeof path) > 0);
    puts(path);
    puts(getcwd(path, sizeof path));
    return 42;
}
