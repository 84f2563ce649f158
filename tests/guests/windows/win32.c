/* kernel32, the TEB, and a DLL beside the program. The exit status is the line of the first check that fails. */
#include <string.h>
#include <windows.h>

#define CHECK(condition) if (!(condition)) ExitProcess(__LINE__)

__declspec(dllimport) int attached(void);
__declspec(dllimport) int by_ordinal(int);
extern IMAGE_DOS_HEADER __ImageBase;
extern ULONG _tls_index;

static int tls_calls;
static void NTAPI on_attach(void *module, DWORD reason, void *reserved) { tls_calls += reason == DLL_PROCESS_ATTACH; }
__attribute__((section(".CRT$XLB"), used)) static PIMAGE_TLS_CALLBACK callback = on_attach;
__attribute__((section(".tls$B"))) static int per_thread = 1234;
extern char _tls_start;

int main(void) {
    void **teb = (void **)NtCurrentTeb();
    char buffer[MAX_PATH];
    DWORD count;
    CHECK((char *)teb[2] < buffer && buffer < (char *)teb[1]);
    CHECK(((void **)teb[12])[2] == &__ImageBase && GetModuleHandleA(NULL) == (void *)&__ImageBase);
    CHECK(tls_calls == 1);
    CHECK(*(int *)(((char **)teb[11])[_tls_index] + ((char *)&per_thread - &_tls_start)) == 1234);

    CHECK(attached() == 1 && by_ordinal(4) == 8);
    HMODULE helper = LoadLibraryA("HELPER");
    CHECK(GetProcAddress(helper, "attached")() == 1 && ((int (*)(int))GetProcAddress(helper, (char *)7))(5) == 10);
    CHECK(!GetProcAddress(helper, "absent") && GetLastError() == ERROR_PROC_NOT_FOUND);
    CHECK(GetProcAddress(LoadLibraryA("later.dll"), "attached")() == 1 && !LoadLibraryA("absent.dll"));

    HANDLE file = CreateFileA("C:\\tmp\\Data.bin", GENERIC_WRITE, 0, NULL, CREATE_NEW, 0, NULL);
    CHECK(WriteFile(file, "a\nb", 3, &count, NULL) && count == 3 && CloseHandle(file));
    file = CreateFileW(L"\\TMP\\data.BIN", GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL);
    CHECK(GetFileSize(file, NULL) == 3 && SetFilePointer(file, 1, NULL, FILE_BEGIN) == 1);
    CHECK(ReadFile(file, buffer, 9, &count, NULL) && count == 2 && memcmp(buffer, "\nb", 2) == 0);
    CHECK(CreateFileA("C:\\etc\\hostname", GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL) == INVALID_HANDLE_VALUE);

    char *code = VirtualAlloc(NULL, 100, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    memcpy(code, "\xb8\x2a\0\0\0\xc3", 6);
    MEMORY_BASIC_INFORMATION information;
    CHECK(VirtualProtect(code, 6, PAGE_EXECUTE_READ, &count) && count == PAGE_READWRITE && ((int (*)(void))code)() == 42);
    CHECK(VirtualQuery(code + 9, &information, sizeof information) == sizeof information);
    CHECK(information.BaseAddress == code && information.RegionSize == 4096 && information.Protect == PAGE_EXECUTE_READ);
    CHECK(VirtualFree(code, 0, MEM_RELEASE));

    DWORD before = GetTickCount();
    Sleep(20);
    CHECK(GetTickCount() - before >= 19);
    CHECK(MessageBoxW(NULL, L"caf\xe9", L"Title", MB_YESNO) == IDYES);
    const char *arguments = strstr(GetCommandLineA(), ".exe") + 4;
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), arguments, lstrlenA(arguments), &count, NULL);
    return 0;
}
