"""Fuzz the stdin reader or one protocol's stream parser with atheris.

    uv run --with atheris scripts/fuzz.py TARGET [-max_total_time=60] [other libFuzzer flags]

The corpus begins as the fake provider's streams and the command's own output. A finding is saved as
crash-* in the working directory; give that file in place of the flags to run it alone.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).resolve().parent.parent))

with atheris.instrument_imports(include=["yoke_py"]):
    from fuzz_targets import TARGETS, grafted


def mutate(data, limit, seed):
    """Flipped bytes seldom leave JSON whole, so half of the time a value is swapped instead."""
    return (seed % 2 and grafted(data, seed)[:limit]) or atheris.Mutate(data, limit)


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTARGET is one of: {', '.join(TARGETS)}")
    (check, seeds), flags = TARGETS[sys.argv[1]], sys.argv[2:]
    if not any(map(os.path.exists, flags)):
        corpus = tempfile.mkdtemp(prefix="fuzz-")
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        flags = ["-max_total_time=60", "-max_len=12000", "-timeout=20", *flags, corpus]
    atheris.Setup([sys.argv[0], *flags], lambda data: check(data), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
