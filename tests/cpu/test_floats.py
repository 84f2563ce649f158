"""A program sees the same FPU as on the host CPU or qemu."""

from pathlib import Path

from guests import compile_guest, run_emustub, run_oracle


def test_rounding_flags_and_traps_are_the_oracles(cpu, engine):
    program = compile_guest(cpu, Path("floats.c"), "-O2", "-frounding-math", "-static", "-no-pie", "-lm")
    expected = run_oracle(cpu, program)
    assert expected.returncode == 0 and expected.stdout.count("SIGFPE") == 5, expected
    actual = run_emustub("--engine", engine, program)
    assert (actual.returncode, actual.stdout) == (0, expected.stdout), actual.stderr


def test_transcendentals_are_within_one_place_of_the_hosts():
    program = compile_guest("x86-64", Path("transcendental.c"), "-O2", "-static")
    ours, hosts = (result.stdout.splitlines() for result in (run_emustub(program, "all"),
                                                             run_oracle("x86-64", program, "all")))
    assert len(ours) == len(hosts) > 20000
    distances = [abs(int(a.split()[1], 16) - int(b.split()[1], 16)) for a, b in zip(ours, hosts)]
    assert max(distances) <= 1 and sum(distances) < len(distances) / 10


def test_transcendentals_leave_the_same_state_on_both_engines():
    program = compile_guest("x86-64", Path("transcendental.c"), "-O2", "-static")
    usual, interpreted = run_emustub(program), run_emustub("--engine", "interpreter", program)
    assert usual.stdout == interpreted.stdout and usual.stdout.count("\n") == 7
