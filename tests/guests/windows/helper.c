#include <windows.h>

static int attachments;
static int *const pointer = &attachments; /* needs a relocation */

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved) {
    attachments += reason == DLL_PROCESS_ATTACH;
    return TRUE;
}

int attached(void) { return *(int *volatile const *)&pointer == &attachments ? attachments : -1; }
int by_ordinal(int x) { return 2 * x; }
