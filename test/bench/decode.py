#!/usr/bin/env python3
"""Checks that the chat example's step, for GPT-2, costs what its position costs, not its cache.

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
    module = library.with_suffix(".pb")
    kiln.export(step, torch.tensor([0]), torch.tensor(0), path=module)
    subprocess.run([compiler, module, "-o", library, "--name", "model", *flags], check=True)
    module.unlink()


def last_step(step, library, text):
    """Reads the text, and returns a function that repeats its last step."""
    with torch.no_grad():
        expected = step(torch.tensor(text), torch.tensor(0)).numpy()
    artifact = Artifact(library)
    scores, *cache = artifact.zero_results()
    token, position = aligned_copy([0]), aligned_copy([0])
    call = artifact.bind([*cache, token, position], [scores, *cache])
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
    make_step = example("chat/export.py", "Step")
    model = example("chat/export.py", "load")("openai-community/gpt2")
    text = np.random.default_rng(0).integers(50_000, size=POSITION + 1)
    callers = {}
    with tempfile.TemporaryDirectory() as folder:
        for context in (LARGE, SMALL):
            step, library = make_step(model, context), Path(folder, f"cache{context}.so")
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
