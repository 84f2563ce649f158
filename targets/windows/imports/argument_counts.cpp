#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

// A space follows each name. A name also stands for its A and W forms.
constexpr std::pair<unsigned, std::string_view> kNamesByCount[] = {
    {0,
     "CoUninitialize GetDesktopWindow GetEnvironmentStrings GetForegroundWindow InitCommonControls WSACleanup "
     "WSAGetLastError "},
    {1,
     "CharLower CharNext CharUpper CoInitialize CreateCompatibleDC CreateFontIndirect CreateSolidBrush "
     "DecodePointer DeleteDC DeleteObject DestroyWindow DispatchMessage EncodePointer ExitThread FindClose "
     "FlsAlloc FlsFree FlsGetValue FreeEnvironmentStrings GetAsyncKeyState GetCursorPos GetDC GetKeyState "
     "GetLocalTime GetMenu GetStockObject GetSysColor GetSysColorBrush GetSystemInfo GetSystemMetrics "
     "GetSystemTime GetTimeZoneInformation GetVersionEx GetWindowTextLength InitCommonControlsEx LockResource "
     "PostQuitMessage RegCloseKey RegisterClass RegisterClassEx ResetEvent SetCursor SetErrorMode SetEvent "
     "SetFocus SetHandleCount TranslateMessage UnhandledExceptionFilter UnmapViewOfFile UpdateWindow "
     "closesocket gethostbyname htons inet_addr "},
    {2,
     "Beep BeginPaint CheckRemoteDebuggerPresent CoInitializeEx CreateDirectory CryptReleaseContext "
     "EnableWindow EndDialog EndPaint FindFirstFile FindNextFile FindWindow FlsSetValue GetCPInfo "
     "GetClientRect GetComputerName GetConsoleScreenBufferInfo GetDeviceCaps GetDlgItem GetSystemDirectory "
     "GetTempPath GetUserName GetWindowLong GetWindowRect GetWindowsDirectory KillTimer LoadAccelerators "
     "LoadBitmap LoadCursor LoadIcon LoadMenu LoadResource MoveFile RegDeleteKey RegDeleteValue ReleaseDC "
     "SelectObject SetBkColor SetBkMode SetConsoleCursorPosition SetEnvironmentVariable SetMenu SetTextColor "
     "SetWindowText ShowWindow SizeofResource WSAStartup WinExec listen "},
    {3,
     "AdjustWindowRect CheckMenuItem CopyFile CreateCompatibleBitmap CreatePen CryptGenRandom EnableMenuItem "
     "FillRect FindResource GetWindowText InitializeCriticalSectionEx InvalidateRect OpenProcess "
     "OpenProcessToken RegCreateKey RegOpenKey SetDlgItemText SetWindowLong TranslateAccelerator accept bind "
     "connect socket "},
    {4,
     "CreateEvent DefWindowProc GetDlgItemInt GetDlgItemText GetFullPathName GetLocaleInfo GetMessage "
     "GetPrivateProfileInt LoadString PostMessage RaiseException SendMessage SetDlgItemInt SetTimer "
     "SystemParametersInfo WaitForMultipleObjects recv send "},
    {5,
     "CoCreateInstance CreateDialogParam CryptAcquireContext DialogBoxParam DrawText "
     "MapViewOfFile MessageBoxEx PeekMessage ReadProcessMemory RegOpenKeyEx SendDlgItemMessage TextOut "
     "WriteProcessMemory "},
    {6,
     "CreateFileMapping CreateThread GetPrivateProfileString LCMapString LoadImage MoveWindow RegQueryValueEx "
     "RegSetValueEx ShellExecute "},
    {7, "FormatMessage SetWindowPos "},
    {8, "GetVolumeInformation "},
    {9, "BitBlt RegCreateKeyEx "},
    {10, "CreateProcess "},
    {12, "CreateWindowEx "},
    {14, "CreateFont "},
};

bool holds(std::string_view names, std::string_view name) {
    for (size_t end = 0; (end = names.find(' ')) != std::string::npos; names.remove_prefix(end + 1)) {
        if (names.substr(0, end) == name) return true;
    }
    return false;
}

}  // namespace

std::optional<unsigned> find_argument_words(std::string_view name) {
    if (name.ends_with('A') || name.ends_with('W')) name.remove_suffix(1);
    for (const auto& [count, names] : kNamesByCount) {
        if (holds(names, name)) return count;
    }
    return std::nullopt;
}

}  // namespace targets::windows
