"""Measures emustub beside its peers. Every figure that counts is a ratio within one run."""

import argparse

from bench import (boards, builds, crashes, debugging, fuzzing, history, operations, processes, scale, snippets,
                   throughput, vectors, windows)
from bench.measure import WORK

PARTS = {
    "throughput": throughput.throughput,
    "interpreter": throughput.interpreter,
    "operations": operations.operations,
    "avx2": vectors.avx2,
    "builds": builds.builds,
    "start": debugging.start,
    "debugging": debugging.debugging,
    "cliffs": debugging.cliffs,
    "recording": history.recording,
    "recordings": history.recordings,
    "working-sets": history.working_sets,
    "reverse": history.reverse,
    "crashes": crashes.crashes,
    "shadow-stack": history.shadow_stack,
    "threads": processes.threads,
    "starts": processes.starts,
    "httpd": processes.httpd,
    "windows": windows.windows,
    "boards": boards.boards,
    "snippets": snippets.snippets,
    "coverage": fuzzing.coverage,
    "fuzzing": fuzzing.fuzzing,
    "scale": scale.scale,
}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--cpus", nargs="+", default=list(throughput.DEBIAN_NAMES), choices=throughput.DEBIAN_NAMES)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these programs or operations")
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10], help="1 is about 0.1 s natively")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run counts")
    options = parser.parse_args()
    for unknown in set(options.parts) - set(PARTS):
        parser.error(f"there is no part '{unknown}'")

    WORK.mkdir(exist_ok=True)
    for part in options.parts or PARTS:
        PARTS[part](options)


main()
