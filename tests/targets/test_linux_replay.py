"""A Linux process can be rewound and replayed, whatever calls it made."""

import pytest

from debuggers import HISTORY_START, Server, gdb
from guests import compile_guest, run_emustub
from test_linux_calls import guest, make_folder


@pytest.mark.parametrize("name, last_call", [("files", "exit"), ("memory", "exit"), ("signals", "recurse")])
def test_a_replay_reaches_the_same_place_and_repeats_no_output(cpu, name, last_call, tmp_path):
    program = guest(cpu, name)
    folder = make_folder(tmp_path)
    with Server(program, cwd=folder) as server:
        transcript = gdb(f"target remote {server.endpoint}", "handle all nostop noprint pass", f"tbreak {last_call}",
                         "continue", "info all-registers", ("monitor digest", "0x"),
                         ("reverse-continue", HISTORY_START), f"tbreak {last_call}", "continue",
                         "info all-registers", "monitor digest", "continue")
        assert "pc" in transcript.outputs[4] or "ip" in transcript.outputs[4]
        assert transcript.outputs[4:6] == transcript.outputs[9:11]
        assert server.finish() == run_emustub(program, cwd=folder).stdout


def test_a_new_future_finds_files_and_input_as_they_were_then(cpu, tmp_path):
    program = compile_guest(cpu, """
        #include <fcntl.h>
        #include <stdio.h>
        #include <unistd.h>
        char mark = '1';
        void start(void) {}
        int main(void) {
            char text[16] = "";
            int file = open("/tmp/log", O_RDWR | O_CREAT | O_APPEND, 0600);
            write(file, "<", 1);
            start();
            read(0, text, 2);
            dprintf(file, "%s%c>", text, mark);
            pread(file, text, 15, 0);
            puts(text);
        }""", "-g", "-w", "-static")
    (tmp_path / "input").write_text("abcd")
    with Server("--stdin", tmp_path / "input", program) as server:
        gdb(f"target remote {server.endpoint}", "break start", "break puts", "continue", "continue",
            ("reverse-continue", "start"), "set var mark = '2'", "delete", "continue")
        assert server.finish() == "<ab2>\n"
