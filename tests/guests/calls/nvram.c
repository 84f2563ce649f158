const char *nvram_get(const char *key) { return "real"; }
int nvram_read(int bank, const char *key, char *out) { return 9; }
int nvram_commit(void) { return 3; }
void board_log(const char *format, ...) {}
