"""A seeded campaign of faults against the real command, on loopback.

Run it with the Python of the environment that holds yoker and its dev extra. Exit 1 means that a check
failed; `--first N --turns 1 --show` plays that turn's plan again. The moment of a signal is seeded, but what
the process has reached by then is not.
"""

import argparse
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from faults_checks import before_start, problems
from faults_plan import SIGNALS, plan
from faults_turn import play


def tally(counts, record):
    """Only what happened counts: a fault that was served, and a blow that fell."""
    planned, turn = record.plan, record.turn
    served = planned.exchanges[: len(turn.requests)]
    fell = planned.blow == "slow reader" or b"cannot write" in turn.stderr or turn.code == 141
    fell = fell or (planned.blow in SIGNALS and record.struck is not None)
    counts["protocols"][planned.api] += 1
    counts["sessions"][planned.keeping] += 1
    counts["wire faults"].update(each.fault for each in served if each.fault)
    counts["blows"].update([planned.blow] * fell)
    counts["signals after"].update([planned.moment[0]] * (fell and planned.blow in SIGNALS))
    counts["exit codes"]["SIGINT while Python starts" if before_start(turn) else str(turn.code)] += 1
    counts["totals"].update(turns=1, requests=len(turn.requests), tool_runs=len(turn.ran))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2000, help="default 2000")
    parser.add_argument("--seed", type=int, default=1, help="default 1")
    parser.add_argument("--first", type=int, default=0, help="the number of the first turn")
    parser.add_argument("--jobs", type=int, default=1, help="turns at once (default 1)")
    parser.add_argument("--show", action="store_true", help="print each turn's plan and output")
    options = parser.parse_args()
    counts, failed = defaultdict(Counter), 0
    plans = [plan(options.seed, number) for number in range(options.first, options.first + options.turns)]
    with ProcessPoolExecutor(options.jobs) as pool:
        for record in pool.map(play, plans):
            tally(counts, record)
            failed += bool(found := problems(record))
            for name, problem in found:
                print(f"turn {record.plan.number}: {name}: {problem}")
            if found or options.show:
                print(
                    f"  {record.plan}\n  stdout: {record.turn.stdout[-1500:]}\n  stderr: {record.turn.stderr}"
                )
            if (done := counts["totals"]["turns"]) % 100 == 0:
                print(f"{done} turns, {failed} failed", file=sys.stderr)
            sys.stdout.flush()
    for title, counted in counts.items():
        print(f"{title}: {', '.join(f'{name} {count}' for name, count in sorted(counted.items()))}")
    print(f"failed: {failed}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
