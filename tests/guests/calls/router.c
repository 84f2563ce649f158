/* Uses an NVRAM library, which the tests link statically, dynamically, or take away. */
#include <stdio.h>

const char *nvram_get(const char *key);
int nvram_read(int bank, const char *key, char *out);
int nvram_commit(void);
void board_log(const char *format, ...);

int main(int argc, char **argv) {
    char out[32] = "unset";
    const char *address = nvram_get("lan_ipaddr");
    const char *missing = nvram_get("wan_proto");
    int status = nvram_read(1, "model", out);
    printf("%s %s %s %d\n", address ? address : "null", missing ? missing : "null", out, status);
    fflush(stdout);
    board_log("%s|%5d|%-4x|%lld|%.2f|%c|%%\n", "log", -42, 255, 1LL << 40, 2.5, 'z');
    return argc > 1 ? nvram_commit() : 0;
}
