#!/usr/bin/env python3
"""Checks that a step of the GPT-2 example costs what its position costs, not what its cache does.

decode.py --compiler build/bin/hlo-compile

The step is compiled for a cache of 1,024 and for one of 64. Both read the same 32 tokens, must give
PyTorch's scores for the next, and are then timed at that position, in turns. The first may take 10%
longer. Needs Kiln's Python package and requirements/models.txt.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from artifact import Artifact, aligned_copy
from examples import example
from timing import best_seconds

import kiln

LARGE, SMALL, POSITION = 1024, 64, 32
MOST = 1.1


def compile_step(step, compiler, flags, library):
    module, zero = library.with_suffix(".pb"), torch.tensor([0])
    kiln.export(torch.export.export(step, (zero, zero.clone())), path=module)
    subprocess.run([compiler, module, "-o", library, "--name", "model", *flags], check=True)
    module.unlink()


def last_step(step, library, text):
    """Reads the text, and returns a function that repeats its last step."""
    with torch.no_grad():
        expected = step.gpt2(torch.tensor(text)[None]).logits[:, -1].numpy()
    cache, scores = aligned_copy(step.cache), aligned_copy(np.zeros_like(expected))
    token, position = aligned_copy([0]), aligned_copy([0])
    call = Artifact(library).bind([cache, token, position], [scores, cache])
    for i, word in enumerate(text):
        position[0], token[0] = i, word
        call()
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-3)
    return call


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for hlo-compile")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    make_step = example("gpt2/export.py", "Step")
    text = np.random.default_rng(0).integers(50_000, size=POSITION + 1)
    callers = {}
    with tempfile.TemporaryDirectory() as folder:
        for context in (LARGE, SMALL):
            step, library = make_step(context).eval(), Path(folder, f"cache{context}.so")
            compile_step(step, options.compiler, options.flags, library)
            callers[context] = last_step(step, library, text)
        seconds = best_seconds(callers, budget=0.5)

    for context, time in seconds.items():
        print(f"position {POSITION} of {context:4}: {time * 1e3:.2f} ms")
    ratio = seconds[LARGE] / seconds[SMALL]
    print(f"{'ok  ' if ratio <= MOST else 'FAIL'} {ratio:.3f}x the time; the limit is {MOST}x")
    if options.json:
        options.json.write_text(json.dumps({"seconds": seconds, "ratio": ratio}, indent=1))
    return 0 if ratio <= MOST else 1


if __name__ == "__main__":
    sys.exit(main())
