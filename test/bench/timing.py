"""How every side of the benchmark is timed and judged."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROUNDS = 5


def median_seconds(call, budget=0.15, least=3, pause=0.02):
    """Of at least `least` calls. If one may be all, none is spent on warming up."""
    time.sleep(pause)  # Lets the previous side's worker threads stop spinning.
    if least > 1:
        call()
    samples, end = [], time.perf_counter() + budget
    while len(samples) < least or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def best_seconds(callers, budget=0.15, rounds=ROUNDS, **turn):
    """The sides take turns; each keeps its best round's median."""
    medians = [
        {side: median_seconds(call, budget, **turn) for side, call in callers.items()}
        for _ in range(rounds)
    ]
    return {side: min(r[side] for r in medians) for side in callers}


def undisturbed(measure, tries=3):
    """What `measure` gives when other work kept this process from a CPU for under 5% of the time.

    A peer whose threads spin at barriers loses far more than that share, which would flatter Kiln.
    """

    def waited():
        threads = Path("/proc/self/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[1]) for thread in threads) / 1e9

    for _ in range(tries):
        start, before = time.perf_counter(), waited()
        result = measure()
        if waited() - before < 0.05 * (time.perf_counter() - start):
            return result
    raise RuntimeError("the machine is too busy for these timings")


class Verdicts:
    """Prints each figure beside its limit and the measurements that it came from."""

    def __init__(self):
        self.rows = {}

    def at_most(self, name, figure, limit, sources=None):
        self.add(name, figure, figure <= limit, f"at most {limit}", sources)

    def at_least(self, name, figure, limit, sources=None):
        self.add(name, figure, figure >= limit, f"at least {limit}", sources)

    def add(self, name, figure, passes, limit, sources=None):
        """`passes` is None for a figure that is not judged."""
        passes, sources = None if passes is None else bool(passes), sources or {}
        self.rows[name] = {"figure": figure, "passes": passes, "limit": limit, "sources": sources}
        mark = {True: "ok  ", False: "FAIL", None: "    "}[passes]
        details = "".join(f"; {source} {value:.5g}" for source, value in sources.items())
        print(f"{mark} {name}: {figure:.4g} ({limit}){details}", flush=True)

    def finish(self, path):
        """Returns the exit status."""
        if path:
            path.write_text(json.dumps(self.rows, indent=1, default=float))
        return int(any(row["passes"] is False for row in self.rows.values()))


def machine_limits():
    """The GFLOP/s, and the GB/s of reads from memory, that all the cores reach just now."""
    with tempfile.TemporaryDirectory() as folder:
        source, peak = Path(__file__).with_name("peak.c"), Path(folder, "peak")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
        subprocess.run(["cc", *flags, source, "-o", peak], check=True)
        return tuple(map(float, subprocess.check_output(peak).split()))


def spread(ratios):
    """The median is beside the geomean, which a few of the other side's own cliffs inflate."""
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    return f"{mean:.2f}x geomean, {median:.2f}x median, {min(ratios):.2f}x worst"
