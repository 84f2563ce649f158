"""gdb and lldb on a program with threads."""

import re
from pathlib import Path

import pytest

from debuggers import Client, Server, debug, debug_lldb, gdb
from guests import CPUS, compile_guest

# gdb steps the one with packets, and the other with breakpoints.
both_families = pytest.mark.parametrize("cpu", [CPUS["x86-64"], CPUS["mips"]], ids=str)


OUTLIVED = """
    #include <pthread.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    pthread_t first;
    void alone(void) {}
    void *second(void *path) {
        pthread_join(first, 0);
        alone();
        execl(path, path, "again", (char *)0);
    }
    int main(int count, char **words) {
        pthread_t thread;
        if (count > 1) return 7;
        first = pthread_self();
        pthread_create(&thread, 0, second, words[0]);
        syscall(SYS_exit, 0);
    }
"""


def workers(cpu="x86-64"):
    return compile_guest(cpu, Path("workers.c"), "-g", "-O0", "-pthread")


def at_ready(cpu, *steps, arguments=()):
    return debug([workers(cpu), *arguments], "break ready", ("continue", "hit Breakpoint 1, ready"), "delete", *steps)


def test_each_thread_has_its_name_stack_and_storage(cpu):
    at_ready(cpu,
             ("info threads", r'\* 1 +Thread \S+ "workers" +ready', r'2 +Thread \S+ "counter" ',
              r'3 +Thread \S+ "sleeper" \(waits for the lock at \S+, which thread 4242 holds'),
             ("thread apply all print own", r"= 300\n.*= 20\n.*= 1\n"),
             ("thread apply 2 3 print (int) errno", r"= 2\n.*= 32\n"),
             ("thread 3", "Switching to thread 3"),
             ("backtrace", "pthread_mutex_lock.* in sleeper"),
             "info threads",
             ("monitor frames", "sleeper"),
             ("continue", "- - -\n.*exited normally"))


@both_families
def test_a_function_is_called_in_any_thread_even_one_that_waits(cpu):
    at_ready(cpu, "set scheduler-locking on",
             "thread 2", ("print own_plus(1)", "= 21\n"), ("monitor call own_plus(2)", "22"),
             "thread 3", ("print own_plus(1)", "= 301\n"), ("monitor call own_plus(2)", "302"),
             ("backtrace", "pthread_mutex_lock.* in sleeper"),
             "set scheduler-locking off", ("continue", "exited normally"))


@both_families
def test_scheduler_locking_holds_the_others(cpu):
    at_ready(cpu, "set scheduler-locking on", "thread 2", "set $before = counts[1]",
             "break count if counts[1] == $before + 3", ("continue", 'Thread 2 "counter" hit Breakpoint 2'),
             ("print counts[0]", "= 0\n"), "delete",
             "set var stop = 1", ("continue", "No unwaited-for children left"),
             ("info threads", r"1 +Thread[^\n]* ready"),
             "thread 1", "set scheduler-locking off", ("continue", "exited normally"))


@both_families
def test_next_waits_in_one_thread_while_the_others_run(cpu):
    at_ready(cpu, "finish", "advance 61", ("next", r"62\s+if \(words == 1\)"), "next", ("next", r"64\s+finished"),
             ("info threads", r"\A[^\n]*\n\* 1 [^\n]*\n\Z"))


@both_families
def test_a_thread_that_is_stepped_lets_the_others_run(cpu):
    at_ready(cpu, "set $before = counts[1]", "stepi 20", ("print counts[1] > $before", "= 1\n"))


@both_families
def test_a_busy_thread_that_passes_the_same_place_does_not_hold_up_a_step(cpu):
    """gdb takes it past the breakpoint at the return address each time, which may happen 100,000 times in a turn."""
    at_ready(cpu, "set var naps = 1", "tbreak count thread 1", "continue", "set $before = counts[1]",
             "next", ("next", r"\d+\s+}"), ("thread", "Current thread is 1"), ("print counts[1] > $before", "= 1\n"))


@both_families
def test_a_signal_goes_to_the_thread_that_it_is_meant_for(cpu):
    at_ready(cpu, "thread 3", "queue-signal SIGUSR2", "thread 1", ("continue", "- - sleeper\n"))


@both_families
def test_a_signal_waits_for_its_thread_to_be_resumed(cpu):
    at_ready(cpu, "handle SIGUSR1 stop", "set scheduler-locking on", "finish",
             ("call (int) pthread_kill(threads[0], %d)" % (16 if cpu.is_mips else 10), "= 0"),
             "thread 2", ("continue", 'Thread 2 "counter" received signal SIGUSR1'),
             "thread 1", "next", ("thread apply 2 print handled", "= 0\n"),
             "set scheduler-locking off", ("continue", "- counter -\n"))


@both_families
def test_a_watchpoint_names_the_thread_in_both_directions(cpu):
    at_ready(cpu, "break finished", "continue", "delete", "watch counts[0]",
             ("reverse-continue", r'Thread 1 "workers" hit Hardware watchpoint 3.*count \(who=0\)'), "delete",
             "watch counts[1]", ("reverse-continue", 'Thread . "counter" hit Hardware watchpoint 4'), "delete",
             "watch counts[0]", ("continue", 'Thread 1 "workers" hit Hardware watchpoint 5'))


@both_families
def test_a_reverse_step_is_the_previous_one_of_the_users_thread(cpu):
    """Without the script. After `info threads`, the last thread that gdb has named to the stub is another."""
    with Server(workers(cpu)) as server:
        session = gdb(f"target remote {server.endpoint}", "break ready", "continue", "delete",
                      "thread 2", "print $pc", "info threads", "reverse-stepi", "print $pc", "info threads",
                      "stepi", "print $pc", "thread 3", "thread apply all backtrace", ("reverse-finish", "lock"),
                      ("thread", "Current thread is 3"), "kill")
    before, back, again = re.findall(r"\$\d = .*?(0x\w+)", session.text)
    assert before == again != back and "SIGTRAP" not in session.text


def test_a_move_in_history_switches_to_the_thread_of_that_tick():
    at_ready("x86-64", "break count if who == 1", "reverse-continue", "delete", "monitor mark here",
             "monitor goto start", ("info threads", r"\A[^\n]*\n\* 1 [^\n]*\n\Z"),
             ("monitor goto here", r"Switching to thread.*count \(who=1\)"))


@both_families
def test_a_thread_outlives_a_first_one_that_is_being_stepped_and_then_executes(cpu):
    debug([compile_guest(cpu, OUTLIVED, "-g", "-O0", "-pthread")], "break 17", "continue", "delete", "break alone",
          ("next", "hit Breakpoint 2, alone"), ("info threads", r"\A[^\n]*\n\* 2 [^\n]*\n\Z"), "delete", "break main",
          ("continue", r"executing new program.*main \(count=2"), ("continue", "exited with code 07"))


def test_an_interrupt_names_a_thread_that_was_resumed():
    with Server(workers()) as server:
        gdb(f"target remote {server.endpoint}", "break ready", "continue", "disconnect")
        with Client(server.endpoint) as client:
            before = client.ask("g")
            client.send("vCont;c:1094")
            assert client.interrupt().endswith("thread:1094;")
            assert client.ask("Hg1092") == "OK" and client.ask("g") == before


@both_families
def test_a_deadlock_is_a_stop_that_can_be_mended(cpu):
    at_ready(cpu, ("continue", "deadlock.*sleeper.*received signal SIGTRAP"), "thread 1",
             ("call (int) pthread_mutex_unlock(&gate)", "= 0"), ("continue", "exited normally"), arguments=["stuck"])


@both_families
def test_lldb_lists_and_steps_threads(cpu):
    debug_lldb([workers(cpu)], "breakpoint set --name ready", ("continue", "stop reason = breakpoint"),
               ("thread list", r"#1.*ready.*#2.*name = 'counter'.*#3.*name = 'sleeper'"), "breakpoint delete",
               ("thread step-inst 2", r"thread #2, name = 'counter', stop reason = instruction step"),
               ("thread backtrace 3", "sleeper"), ("expression own_plus(1)", "= 21"),
               ("continue", "exited with status = 0"))
