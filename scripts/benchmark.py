"""Measure yoker beside the peers that scripts/benchmark_peers.sh installed.

Run it with the Python of the environment that holds yoker and its dev extra. The programs of a row take
turns against a loopback server that sends prepared bytes. A first run is discarded: it warms the caches and
compiles Python's bytecode. Figures are medians. `ms` is the whole process, except for yoker's search, and
`step_ms` is the mean gap between requests. Exit 1 means that a run failed its check.
"""

import argparse
import fcntl
import json
import os
import platform
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from benchmark_programs import CACHE, PEERS, Yoker
from benchmark_rows import ROWS, Bench
from benchmark_trials import Failed

from tests.fakes import APIS, FakeProvider

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def names_from(known):
    def parse(text):
        names = list(filter(None, text.split(",")))
        if unknown := set(names) - set(known):
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(unknown)}; choose from {', '.join(known)}")
        return names

    return parse


def options():
    peers = [peer.name for peer in PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=names_from(ROWS), default=list(ROWS), help=",".join(ROWS))
    parser.add_argument("--peers", type=names_from(peers), default=peers, help=f"{','.join(peers)}, or ''")
    parser.add_argument("--runs", type=int, default=7, help="timed runs of each program (default 7)")
    parser.add_argument("--api", choices=APIS, default=APIS[0], help="the protocol that yoker speaks")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample and goal here")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.runs < 1:
        parser.error("--runs must be at least 1")
    if not Yoker.path.exists():
        parser.error(f"there is no {Yoker.path}: use the Python of the environment that holds yoker")
    return chosen


def isolate():
    """Start again in a network namespace that has only loopback. Returns if the system has none to give."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if shutil.which("unshare") and subprocess.run([*unshare, "true"]).returncode == 0:
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv, "--isolated"])


def raise_loopback():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def usable_peers(chosen):
    wanted = [peer for peer in PEERS if peer.name in chosen.peers]
    if missing := [peer.name for peer in wanted if not peer.path.exists()]:
        print(f"Not installed (see scripts/benchmark_peers.sh): {', '.join(missing)}", file=sys.stderr)
    installed = [peer for peer in wanted if peer.path.exists()]
    if chosen.isolated:
        raise_loopback()
    elif installed:
        isolate()
        print("Peers are left out: `unshare --net` cannot keep them off the network here.", file=sys.stderr)
        return []
    return installed


def sample(row, kinds, runs):
    """Returns the figures of each run by program, and why any program has none."""
    CACHE.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=CACHE) as homes,  # codex refuses a home in the temp directory.
        tempfile.TemporaryDirectory() as workspace,  # Out of reach of this repository's .gitignore.
        FakeProvider(validate=False, latency=row.latency) as server,
    ):
        builders = row.trials(Bench(kinds, server, Path(homes), Path(workspace)))
        trials, samples, failures = {}, {name: [] for name in builders}, {}
        for _ in range(runs + 1):
            for name in list(samples):
                try:
                    trials[name] = trials.get(name) or builders[name]()
                    samples[name].append(trials[name].measure())
                except Failed as failure:
                    failures[name] = str(failure)
                    del samples[name]
    return {name: figures[1:] for name, figures in samples.items()}, failures


def median(runs):
    return {figure: statistics.median(run[figure] for run in runs) for figure in runs[0]}


def verdict(goal, row, rows):
    try:
        value = goal.value(row, rows)
    except KeyError:
        value = None
    met = None if value is None else goal.met(value)
    return {"label": goal.label, "value": value, "goal": f"{goal.sign} {goal.limit}", "met": met}


def show(result):
    print(f"\n{result['title']}")
    for name, figures in result["medians"].items():
        cells = "".join(f"{value:>10.1f} {figure}" for figure, value in figures.items())
        times = [run["ms"] for run in result["samples"][name] if "ms" in run]
        print(f"  {name:<20}{cells}" + (f"   ({min(times):.0f} to {max(times):.0f} ms)" if times else ""))
    for name, problem in result["failures"].items():
        print(f"  {name:<20}FAILED: {problem}")
    for goal in result["goals"]:
        if goal["met"] is None:
            print(f"  skipped {goal['label']}: not measured")
        else:
            word = "met" if goal["met"] else "MISSED"
            print(f"  {word:<7} {goal['label']} = {goal['value']:.2f}, goal {goal['goal']}")
    sys.stdout.flush()


def main():
    chosen = options()
    kinds = [type("Yoker", (Yoker,), {"api": chosen.api}), *usable_peers(chosen)]
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    report = {"machine": machine, "load": os.getloadavg()[0], "api": chosen.api, "rows": {}}
    print(f"{machine}, load {report['load']:.1f}; yoker on {chosen.api}; medians of {chosen.runs}")
    medians = {}
    for name in filter(chosen.rows.__contains__, ROWS):
        row = ROWS[name]
        samples, failures = sample(row, kinds, chosen.runs)
        medians[name] = {program: median(runs) for program, runs in samples.items()}
        goals = [verdict(goal, medians[name], medians) for goal in row.goals]
        result = {"title": row.title, "medians": medians[name], "goals": goals, "failures": failures}
        report["rows"][name] = result | {"samples": samples}
        show(report["rows"][name])
        if chosen.json:
            chosen.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(row["failures"] for row in report["rows"].values()))


if __name__ == "__main__":
    sys.exit(main())
