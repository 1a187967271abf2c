"""How every side of the benchmark is timed."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROUNDS = 5


def median_seconds(call, budget=0.15):
    time.sleep(0.02)  # Lets the previous side's worker threads stop spinning.
    call()
    samples, end = [], time.perf_counter() + budget
    while len(samples) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def best_seconds(callers, budget=0.15):
    """The sides take turns; each keeps its best round's median."""
    rounds = [
        {side: median_seconds(call, budget) for side, call in callers.items()}
        for _ in range(ROUNDS)
    ]
    return {side: min(r[side] for r in rounds) for side in callers}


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
