"""Windows and dialogs without a screen."""

import functools
import hashlib
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from debuggers import Client, Server, debug, symbols
from guests import BUILD, EMUSTUB, GUESTS, WINDOWS, compile_guest, run, run_emustub
from guests.wine import run_wine

WINEMINE = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/winemine.exe")
SERIAL = f"S-{sum(b'Alice'):X}"
DIALOG = """[Register]
  Name: ""  #100
  Serial: ""  #101
  [ ] Remember me  #102
  Unregistered
  <Check>  #1
  <Quit>  #2
  menu <About...>  #200
  menu <Hint>  #201
"""
each_system = pytest.mark.parametrize("system", WINDOWS)


@functools.cache
def with_resources(system, name, *defines):
    script = GUESTS / "windows/crackme.rc"
    digest = hashlib.sha256(repr((script.read_bytes(), system, defines)).encode()).hexdigest()[:16]
    resources = BUILD / f"resources-{digest}.o"
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:  # other workers may be linking it
        run([f"{WINDOWS[system].triplet}-windres", *defines, script, f"{folder}/new.o"], check=True)
        Path(folder, "new.o").rename(resources)
    return compile_guest(system, Path("windows", name), "-g", "-w", str(resources))


@functools.cache
def printed_by_wine():
    return run_wine(with_resources("win64", "messages.c")).stdout


@each_system
def test_messages_and_results_are_wines(system):
    expected = printed_by_wine()
    assert "on_dialog, 8) = 42" in expected and "message.wParam = 5" in expected
    with subprocess.Popen([EMUSTUB, "run", with_resources(system, "messages.c")], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        printed = re.sub(r"^[\[ ].*\n", "", process.stdout.read(), flags=re.M)
    assert (process.returncode, printed) == (0, expected)


@each_system
@pytest.mark.parametrize("defines", [(), ("-DEXTENDED",)])
def test_a_dialog_is_printed_and_the_end_of_input_closes_it(system, defines):
    result = run_emustub(with_resources(system, "crackme.c", *defines))
    assert (result.returncode, result.stdout, result.stderr) == (7, DIALOG, "")


@each_system
@pytest.mark.parametrize("answers, status, printed", [
    (f"Alice\n{SERIAL}\nCheck\n", 0, "[Alice] Well done\n"),
    (f"\ufeffserial={SERIAL.lower()}\r\nName: Alice\r\n\r\n", 0, "[Alice] Well done\n"),
    (f"#100=Bob\n#100=Alice\n#101={SERIAL}\n#1", 0, "[Alice] Well done\n"),
    ("Alice\n1234\n<check>\n", 7, '"1234"  #101\n[Register]\n  Wrong\n'),
    ("Name=Check and more\n", 7, '  Name: "Check an"'),
    ("remember me\nquit\n", 8, "  [x] Remember me"),
    ("about\nclose\n", 7, "[About] A crackme\n"),
])
def test_answers_on_stdin(system, answers, status, printed):
    result = run_emustub(with_resources(system, "crackme.c"), input=answers)
    assert (result.returncode, result.stderr) == (status, "") and printed in result.stdout


@each_system
def test_the_debugger_answers_and_steps_back_from_the_comparison(system):
    session = debug([with_resources(system, "crackme.c")], ("monitor window", "no windows"),
                    "tbreak on_dialog if message == 0x110", "continue",
                    ("monitor window", r"procedure at \w+ \(on_dialog\)\n" + re.escape(DIALOG)),
                    "monitor window Alice", "monitor window Serial=1234", "monitor window Check", "break compare",
                    ("continue", f'"1234".*"{SERIAL}"'), ("backtrace", "on_dialog(.|\n)* main "), "monitor mark here",
                    "monitor digest", "delete", ("reverse-finish", r"compare\(serial, wanted\)"),
                    "watch -l serial[0]", ("reverse-continue", "New value = 0 "), "delete",
                    ("backtrace", "on_dialog.*crackme.c:15"),
                    "monitor goto start", ("monitor window", "no windows"),
                    "monitor goto here", "monitor digest", ("monitor window --json", '"text":"1234"'))
    first, again = re.findall(r"monitor digest\n(.*)", session.text)
    assert first == again


def test_winemine_waits_in_its_message_loop():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([EMUSTUB, "run", WINEMINE], text=True, **pipes) as process:
        assert process.stdout.readline() == "[WineMine]\n"
        process.stdin.write("click 20 50\nnonsense\nFastest Times\nOK\nExit\n")
        process.stdin.flush()
        printed, errors = process.stdout.read(), process.stderr.read()
    assert process.returncode == 0 and "[Fastest Times]" in printed and "999" in printed
    assert errors == "emustub: nothing in the window takes the answer 'nonsense'\n"


STUBBORN = """#include <windows.h>
    LRESULT CALLBACK refuse(HWND window, UINT message, WPARAM w, LPARAM l) {
        if (message == WM_CHAR) ExitProcess(w);
        return message == WM_CLOSE ? 0 : DefWindowProcA(window, message, w, l);
    }
    DWORD WINAPI loop(void* unused) {
        RegisterClassA(&(WNDCLASSA){.lpfnWndProc = refuse, .lpszClassName = "a"});
        CreateWindowA("a", "Stubborn", WS_VISIBLE, 0, 0, 9, 9, 0, 0, 0, 0);
        for (MSG message; GetMessageA(&message, 0, 0, 0);) DispatchMessageA(&message);
    }
    int main(void) { return WaitForSingleObject(CreateThread(0, 0, loop, 0, 0, 0), INFINITE); }"""


@each_system
def test_an_answer_wakes_a_thread_that_waits_and_is_replayed(system):
    program = compile_guest(system, STUBBORN, "-w")
    with Server(program) as server, Client(server.endpoint) as client:
        client.send("c")
        assert server.process.stdout.readline() == "[Stubborn]\n"
        assert client.interrupt().startswith("T02")
        client.monitor("window key A")
        client.run_to(next(at for name, at in symbols(WINDOWS[system], program).items() if "refuse" in name))
        now, digest = client.json("now")["tick"], client.monitor("digest")
        client.monitor("goto start")
        client.monitor(f"goto {now}")
        assert client.monitor("digest") == digest
        assert client.ask("c").startswith("W41")


@each_system
def test_a_window_that_will_not_close_is_a_deadlock(system):
    result = run_emustub(compile_guest(system, STUBBORN, "-w"))
    assert (result.returncode, result.stdout) == (124, "[Stubborn]\n") and "a window message" in result.stderr


def test_a_field_is_labelled_by_the_text_beside_or_above_it():
    result = run_emustub(compile_guest("win32", """#include <windows.h>
        int main(void) {
            RegisterClassA(&(WNDCLASSA){.lpfnWndProc = DefWindowProcA, .lpszClassName = "a"});
            HWND top = CreateWindowA("a", "Form", WS_VISIBLE, 0, 0, 300, 300, 0, 0, 0, 0);
            #define ADD(kind, text, x, y, n) CreateWindowA(kind, text, WS_CHILD|WS_VISIBLE, x, y, 50, 20, top, n, 0, 0)
            ADD("static", "Welcome", 0, 0, 0), ADD("edit", "", 60, 100, 1), ADD("edit", "", 0, 220, 2);
            ADD("static", "Code", 0, 195, 0), ADD("static", "User:", 0, 102, 0), ADD("combobox", "", 0, 250, 3);
            SendDlgItemMessageA(top, 3, CB_ADDSTRING, 0, "Easy"), SendDlgItemMessageA(top, 3, CB_ADDSTRING, 0, "Hard");
            for (MSG message; IsWindow(top) && GetMessageA(&message, 0, 0, 0);) DispatchMessageA(&message);
        }""", "-w"), input="code=7\nhard\n")
    assert result.stdout == ('[Form]\n  Welcome\n  User: ""  #1\n  Code: ""  #2\n  ( ) Easy  #3\n  ( ) Hard  #3\n'
                             '[Form]\n  Code: "7"  #2\n[Form]\n  (*) Hard  #3\n')


OWN_CONTROLS = r"""#include <stdio.h>
    #include <windows.h>
    WNDPROC original;
    LRESULT CALLBACK pass_on(HWND window, UINT number, WPARAM first, LPARAM second) {
        return CallWindowProcA(original, window, number, first, second);
    }
    int main(void) {
        WNDCLASSA kind;
        GetClassInfoA(NULL, "EDIT", &kind);
        original = kind.lpfnWndProc, kind.lpfnWndProc = pass_on, kind.lpszClassName = "TEdit";
        RegisterClassA(&kind);
        HWND top = CreateWindowA("STATIC", "Top", WS_POPUP, 10, 20, 99, 99, 0, 0, 0, 0);
        HWND one = CreateWindowA("TEdit", "", WS_CHILD, 1, 2, 9, 9, top, 0, 0, 0);
        HWND two = CreateWindowA("BUTTON", "", WS_CHILD, 3, 4, 9, 9, top, 0, 0, 0);
        char text[9];
        RECT place;
        SendMessageA(one, WM_CHAR, 'x', 1), GetWindowTextA(one, text, 9), GetWindowRect(two, &place);
        printf("%s %x %ld\n", text, (int)SendMessageA(one, WM_GETDLGCODE, 0, 0), place.top);
        MapWindowPoints(NULL, one, (POINT*)&place, 2);
        printf("%ld %d %d %d\n", place.right, GetTopWindow(top) == one, GetWindow(one, GW_HWNDNEXT) == two,
               IsChild(one, top));
        SetPropA(one, (char*)(size_t)GlobalAddAtomA("Key"), two);
        printf("%d ", RemovePropA(one, "key") == two), printf("%d\n", GetPropA(one, "key") == NULL);
        HMENU menu = CreateMenu();
        MENUITEMINFOA item = {sizeof item, MIIM_ID | MIIM_STRING | MIIM_STATE, 0, MFS_CHECKED, 7, .dwTypeData = "new"};
        AppendMenuA(menu, 0, 1, "a"), InsertMenuA(menu, 1, 0, 2, "b"), InsertMenuItemA(menu, 1, TRUE, &item);
        DeleteMenu(menu, 2, 0), GetMenuStringA(menu, 0, text, 9, MF_BYPOSITION);
        printf("%s %d %u\n", text, GetMenuItemCount(menu), GetMenuState(menu, 7, 0));
    }"""


@each_system
def test_what_delphis_forms_need_is_as_under_wine(system):
    expected = run_wine(compile_guest("win64", OWN_CONTROLS, "-w")).stdout
    result = run_emustub(compile_guest(system, OWN_CONTROLS, "-w"))
    assert expected.startswith("x ") and (result.stdout, result.returncode) == (expected, 0)
