"""A program sees the same FPU as on the host CPU or qemu."""

from pathlib import Path

from guests import compile_guest, run_emustub, run_oracle


def test_rounding_flags_and_traps_are_the_oracles(cpu, engine):
    program = compile_guest(cpu, Path("floats.c"), "-O2", "-frounding-math", "-static", "-no-pie", "-lm")
    expected = run_oracle(cpu, program)
    assert expected.returncode == 0 and expected.stdout.count("SIGFPE") == 5, expected
    actual = run_emustub("--engine", engine, program)
    assert (actual.returncode, actual.stdout) == (0, expected.stdout), actual.stderr
