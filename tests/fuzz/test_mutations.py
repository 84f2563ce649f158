"""A quick, seeded run of every fuzz target. scripts/fuzz runs them for long, guided by coverage."""

import os
import random
from pathlib import Path

import pytest

from fuzz.seeds import SEEDS
from guests import BUILD, run

COUNT = 150
FOUND = Path(__file__).parent / "found"  # inputs that once showed a fault, as TARGET-WHAT.hex


def mutated(rng, seeds):
    data = bytearray(rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) if rng.random() < 0.5 else min(len(data), 700))
        other = rng.choice(seeds)
        start = rng.randrange(len(other))
        piece = rng.choice([rng.randbytes(1), b"\xff" * 4, b"f" * 16, b"\0" * 2, other[start:start + 12]])
        data[at:at + (len(piece) if rng.random() < 0.8 else rng.randrange(4))] = piece
    return bytes(data)


@pytest.mark.parametrize("target", SEEDS)
def test_mutated_inputs_are_accepted_or_refused(target, tmp_path):
    rng = random.Random(target)
    seeds = list(SEEDS[target]())
    found = [bytes.fromhex(path.read_text()) for path in sorted(FOUND.glob(f"{target}-*.hex"))]
    inputs = seeds + found + [mutated(rng, seeds) for _ in range(COUNT)]
    for number, data in enumerate(inputs):
        (tmp_path / str(number)).write_bytes(data)

    result = run([BUILD / "fuzz_files", *map(str, range(len(inputs)))], cwd=tmp_path, errors="replace",
                 env={**os.environ, "FUZZ_TARGET": target})
    assert result.returncode == 0, result.stdout[-200:] + result.stderr[-3000:]
    assert result.stdout.count("accepted") > len(seeds) // 2, result.stdout
