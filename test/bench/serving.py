#!/usr/bin/env python3
"""One MiniLM artifact on requests of many sizes, beside ONNX Runtime and OpenVINO.

serving.py [--requests N] [--seed N] [--threads N]

The model is the example's all-MiniLM-L6-v2, in f32. Every side takes it once, with an open batch
and length. The requests have 1 to 32 sentences, padded to a length of 8 to 256, drawn uniformly
but for the smallest and the largest. Each peer keeps the setting that is fastest on a few requests.

The sides serve the whole mix in turns, and each request counts with its best time. All must give
the same embeddings, and Kiln must be 1.3 times as fast as the faster peer. Needs Kiln's Python
package and requirements/models.txt.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from examples import example
from serving_peers import PEERS

import kiln

BATCHES, LENGTHS = (1, 32), (8, 256)
TRIAL_SIZES = [(2, 24), (24, 40), (12, 130), (6, 240)]
ROUNDS = 3
LEAST = 1.3


def request(rng, batch, length):
    """Tokens and their mask. One sentence has the whole length, and the rest at least half."""
    lengths = rng.integers(length // 2, length, (batch, 1), endpoint=True)
    lengths[0] = length
    mask = (np.arange(length) < lengths).astype(np.int64)
    return rng.integers(1000, 30_000, mask.shape) * mask, mask


def mix(rng, count):
    drawn = [rng.integers(*ends, count - 2, endpoint=True) for ends in (BATCHES, LENGTHS)]
    sizes = [*zip(BATCHES, LENGTHS, strict=True), *zip(*drawn, strict=True)]
    return [request(rng, *size) for size in rng.permutation(sizes)]


def kiln_side(model, examples, threads, folder):
    sizes = {
        0: torch.export.Dim("batch", max=BATCHES[1]),
        1: torch.export.Dim("length", max=LENGTHS[1]),
    }
    kiln.export(model, *examples, dynamic_shapes=(sizes, sizes), path=folder / "minilm.so")
    return kiln.load(folder / "minilm.so", threads=threads)


def serve(sides, requests, rounds):
    """Each side's best seconds for each request. Fails unless all agree with the first."""
    seconds = {side: np.full(len(requests), np.inf) for side in sides}
    expected = {}
    for _ in range(rounds):
        for side, embed in sides.items():
            time.sleep(0.3)  # Lets the previous side's worker threads stop spinning.
            for i, arrays in enumerate(requests):
                start = time.perf_counter()
                result = embed(*arrays)
                seconds[side][i] = min(seconds[side][i], time.perf_counter() - start)
                # Any step in bf16 would be further off than this.
                want = expected.setdefault(i, np.array(result))
                np.testing.assert_allclose(result, want, atol=2e-5, equal_nan=False, err_msg=side)
    return seconds


def fastest(peer, settings, trial):
    totals = {name: times.sum() for name, times in serve(settings, trial, ROUNDS).items()}
    for name, total in totals.items():
        print(f"trial of {peer} ({name}): {total * 1e3:.0f} ms", flush=True)
    best = min(totals, key=totals.get)
    return f"{peer} ({best})", settings[best]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--requests", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' exporters give many.
    rng = np.random.default_rng(options.seed)
    requests, trial = mix(rng, options.requests), [request(rng, *size) for size in TRIAL_SIZES]
    model = example("minilm/embed.py", "Embedder")().eval().requires_grad_(False)

    with tempfile.TemporaryDirectory() as folder:
        setup = model, tuple(map(torch.from_numpy, trial[0])), options.threads, Path(folder)
        sides = {"kiln": kiln_side(*setup)}
        sides.update(fastest(peer, dict(make(*setup)), trial) for peer, make in PEERS.items())
        seconds = serve(sides, requests, ROUNDS)

    sentences = sum(len(tokens) for tokens, _ in requests)
    rates = {side: sentences / times.sum() for side, times in seconds.items()}
    print(f"{len(requests)} requests, {sentences} sentences, {options.threads} threads")
    for side, rate in rates.items():
        print(f"{rate:7.1f} sentences/s  {side}")
    ratio = rates["kiln"] / max(rate for side, rate in rates.items() if side != "kiln")
    print(f"{'ok  ' if ratio >= LEAST else 'FAIL'} {ratio:.2f}x the faster peer; {LEAST}x passes")
    if options.json:
        figures = {
            "sizes": [tokens.shape for tokens, _ in requests],
            "seconds": {side: times.tolist() for side, times in seconds.items()},
            "sentences_per_second": rates,
            "ratio": ratio,
        }
        options.json.write_text(json.dumps(figures, indent=1))
    return 0 if ratio >= LEAST else 1


if __name__ == "__main__":
    sys.exit(main())
