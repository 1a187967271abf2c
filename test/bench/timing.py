"""How every side of the benchmark is timed."""

import statistics
import time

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


def spread(ratios):
    """The median is beside the geomean, which a few of the other side's own cliffs inflate."""
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    return f"{mean:.2f}x geomean, {median:.2f}x median, {min(ratios):.2f}x worst"
