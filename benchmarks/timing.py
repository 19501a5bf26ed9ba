"""What every benchmark shares: timing calls and commands, and one form of table row."""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
# For ten times the input. Work that outgrows the caches can cost 25 times as much, and quadratic work costs 100.
STEEPEST_FAIR_GROWTH = 40
# Benchmarks start the same real servers as the tests.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
# A child starts with its parent's peak memory as its own, so a small process stands between.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float
    megabytes: float | None = None  # peak resident memory, for commands


def time_call(call, repeats=3):
    """The best of `repeats` calls; a slow call is made only once."""
    costs = []
    while len(costs) < repeats and sum(cost.wall for cost in costs) < 4:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs, key=lambda cost: cost.cpu)


def time_command(*command):
    """One run in a fresh process, start-up included. `marigraph` and `python` are this environment's."""
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def processor_time(pid):
    """Seconds that another process has used so far, in all its threads."""
    return time.clock_gettime(~pid << 3 | 2)  # Linux's number for its clock, which Python has no call to look up


def run(benchmark):
    """Call it with a scratch folder, and with whether --full was given."""
    logging.disable(logging.ERROR)  # each lost connection would be told
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch), "--full" in sys.argv)


def tell(job, found, beside=""):
    """Print a Markdown row whose result is in words."""
    print(f"| {job} | {found} | {beside} | |", flush=True)


def row(job, ours, peer_name=None, peer=None):
    """Print a Markdown row: job, ours, the peer, and how many times faster ours is by processor time."""

    def show(cost):
        memory = f", {cost.megabytes:.0f} MB" if cost.megabytes else ""
        return f"{cost.wall:.3g} s ({cost.cpu:.3g} s CPU{memory})"

    beside = f"{peer_name}: {show(peer)} | {peer.cpu / ours.cpu:.1f}×" if peer else f"{peer_name or ''} |"
    print(f"| {job} | {show(ours)} | {beside} |", flush=True)


class Survey:
    """A table of jobs, each on a small input, a large one and, with --full, ten times the large one."""

    def __init__(self, description):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--full", action="store_true", help="add the largest size")
        parser.add_argument("words", nargs="*", help="time only the jobs whose names hold one of these")
        options = parser.parse_args()
        self.size_count = 3 if options.full else 2
        self.words = options.words
        self.too_steep = []
        self.peers_at = 1

    def chosen(self, jobs):
        """Return those of the jobs' names that were asked for."""
        return [job for job in jobs if not self.words or any(word in job for word in self.words)]

    def heading(self, sizes, unit, peers_at):
        """Start a table. `peers_at` is the place among the sizes at which the peers are timed."""
        self.peers_at = peers_at
        titles = " | ".join(f"{size:,} {unit}" for size in sizes[: self.size_count])
        print(f"\n| Job | {titles} | Peer, on {sizes[peers_at]:,} {unit} | Times faster |")
        print("|---" * (self.size_count + 3) + "|")

    def row(self, job, costs, peer_name=None, peer=None):
        """Print the processor time at each size, with the peak memory of a command."""

        def show(cost):
            return f"{cost.cpu:.3g} s" + (f", {cost.megabytes:.0f} MB" if cost.megabytes else "")

        beside = f"{peer_name}: {show(peer)} | {peer.cpu / costs[self.peers_at].cpu:.2f}" if peer else "|"
        print(f"| {job} | {' | '.join(map(show, costs))} | {beside} |", flush=True)
        if costs[-1].cpu > STEEPEST_FAIR_GROWTH * costs[1].cpu:
            self.too_steep.append(job)

    def finish(self):
        """Fail if any job grows much faster than its input."""
        if self.too_steep:
            sys.exit(
                f"Ten times the size costs over {STEEPEST_FAIR_GROWTH} times as much: {', '.join(self.too_steep)}."
            )
