"""Threads and locks in Windows programs."""

import re
from pathlib import Path

import pytest

from debuggers import debug
from guests import WINDOWS, compile_guest, run_emustub
from guests.wine import expected_of

FLAGS = ["-g", "-w", "-static"]
THREADS = Path("windows/threads.c")
pytestmark = pytest.mark.parametrize("system", WINDOWS)


def test_threads_and_locks_do_what_they_do_under_wine(system):
    expected = expected_of(THREADS, *FLAGS)
    assert "1200 9" in expected[1]
    for options in (["--engine", "interpreter"], [], ["--schedule", "chaos", "--seed", "3"]):
        result = run_emustub(*options, compile_guest(system, THREADS, *FLAGS))
        assert (result.returncode, result.stdout, result.stderr) == (*expected, "")


def test_the_debugger_sees_threads_and_history_repeats_them(system):
    session = debug([compile_guest(system, THREADS, *FLAGS)], "break destroy", "continue", "delete",
                    ("info threads", r"(Thread .*){5}"), ("monitor ps", "the end of thread"), "monitor mark here",
                    "monitor digest", "break abandon", "continue", "delete", "monitor goto start", "monitor goto here",
                    "monitor digest")
    first, again = re.findall(r"monitor digest\n(.*)", session.text)
    assert first == again


def test_a_deadlock_names_the_holders(system):
    result = run_emustub(compile_guest(system, """#include <windows.h>
        CRITICAL_SECTION section;
        DWORD WINAPI other(void* unused) { EnterCriticalSection(&section); }
        int main(void) {
            InitializeCriticalSection(&section), EnterCriticalSection(&section);
            return WaitForSingleObject(CreateThread(0, 0, other, 0, 0, 0), INFINITE);
        }""", *FLAGS))
    assert result.returncode == 124
    waits = r"the end of thread 4244.*main.*critical section at \w+, held by thread 4240.*other"
    assert re.search(waits, result.stderr, re.S), result.stderr


@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_locks_hold_wherever_a_turn_ends(system, seed):
    program = compile_guest(system, """#include <windows.h>
        enum { kThreads = 4, kTurns = 100000 };
        CRITICAL_SECTION section;
        SRWLOCK slim;
        volatile int entered, first, second, torn;
        DWORD WINAPI work(void* unused) {
            for (int i = 0; i < kTurns; ++i) {
                EnterCriticalSection(&section), EnterCriticalSection(&section), LeaveCriticalSection(&section);
                ++entered, LeaveCriticalSection(&section);
                AcquireSRWLockExclusive(&slim), ++first, ++second, ReleaseSRWLockExclusive(&slim);
                AcquireSRWLockShared(&slim), torn |= first != second, ReleaseSRWLockShared(&slim);
            }
        }
        int main(void) {
            HANDLE threads[kThreads];
            InitializeCriticalSection(&section);
            for (int i = 0; i < kThreads; ++i) threads[i] = CreateThread(0, 0, work, 0, 0, 0);
            WaitForMultipleObjects(kThreads, threads, TRUE, INFINITE);
            return entered == kThreads * kTurns && first == entered && !torn && slim.Ptr == 0 ? 7 : 1;
        }""", *FLAGS)
    assert run_emustub("--schedule", "chaos", "--seed", seed, program).returncode == 7
