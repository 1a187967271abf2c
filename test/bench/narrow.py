#!/usr/bin/env python3
"""Encoders and a matrix product in int8 and bf16, beside ONNX Runtime and beside Kiln's own f32.

narrow.py --compiler build/bin/hlo-compile [PART...]

minilm  all-MiniLM-L6-v2 on 1 and on 8 news articles of 128 tokens. With --quantize=int8 it must be
        1.3 times as fast as ONNX Runtime's fastest int8 model: each graph of serving_peers.py
        after dynamic quantisation, or Xenova's. On 64 articles, and on their first sentences,
        every embedding must have a cosine of 0.99 to PyTorch's.
resnet  microsoft/resnet-50 on one photograph. With --quantize=int8 it must be 1.5 times as fast as
        in f32, if the CPU has VNNI. On six photographs, its scores are compared with PyTorch's.
cube    A product of two bf16 arguments of 1,024 x 1,024, beside the same in f32.

That product, and both models with --precision=bf16, may take 10% longer than in f32. The sides take
turns, on two threads. Needs Kiln's Python package, and models.txt and samples.txt of requirements/.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import serving_peers
import torch
from artifact import Artifact, aligned_copy
from examples import example, transformers
from ml_dtypes import bfloat16
from PIL import Image
from samples import articles, photographs
from timing import Verdicts, best_seconds, undisturbed

import kiln

THREADS, LENGTH, BATCHES, ARTICLES = 2, 128, (1, 8), 64
KINDS = {"f32": [], "int8": ["--quantize=int8"], "bf16": ["--precision=bf16"]}
LEAST_COSINE = 0.99
PAUSE = 0.1  # ONNX Runtime's threads spin after a call.
CUBE = """HloModule cube
ENTRY main {
  a = TYPE[1024,1024] parameter(0)
  b = TYPE[1024,1024] parameter(1)
  ROOT product = TYPE[1024,1024] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}"""


def least_cosine(a, b):
    return ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()


def has_vnni():
    return not {"avx512_vnni", "avx_vnni"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def in_batches(artifact, batch, *arrays):
    results = []
    for at in range(0, len(arrays[0]), batch):
        results += artifact.zero_results()
        artifact.bind([aligned_copy(x[at : at + batch]) for x in arrays], results[-1:])()
    return np.concatenate(results)


def bound(artifacts, *arrays):
    inputs = [*map(aligned_copy, arrays)]
    return {kind: each.bind(inputs, each.zero_results()) for kind, each in artifacts.items()}


def in_turns(calls):
    return undisturbed(lambda: best_seconds(calls, least=2, pause=PAUSE))


def ratio_of(seconds, over, under):
    """With the milliseconds that it comes from."""
    return seconds[over] / seconds[under], {f"{x} ms": seconds[x] * 1e3 for x in (over, under)}


class Bench:
    def __init__(self, options, work):
        self.compiler, self.flags, self.work = options.compiler, options.flags, work
        self.verdicts = Verdicts()

    def compile(self, module, kind):
        library = module.with_name(f"{module.stem}_{kind}.so")
        command = [self.compiler, module, "-o", library, "--name=model", *KINDS[kind], *self.flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return Artifact(library, THREADS)

    def export(self, name, model, *arrays):
        kiln.export(model, *map(torch.tensor, arrays), path=(module := self.work / f"{name}.pb"))
        return {kind: self.compile(module, kind) for kind in KINDS}

    def judge_bf16(self, name, seconds):
        ratio, sources = ratio_of(seconds, "bf16", "f32")
        self.verdicts.at_most(f"{name}: bf16's time over f32's", ratio, 1.1, sources)

    def judge_results(self, name, artifacts, expected, batch, *arrays):
        results = {kind: in_batches(each, batch, *arrays) for kind, each in artifacts.items()}
        np.testing.assert_allclose(results["f32"], expected, rtol=1e-3, atol=1e-3)
        for kind in "int8", "bf16":
            cosine = least_cosine(results[kind], expected)
            self.verdicts.at_least(f"{name}: {kind}'s least cosine to f32", cosine, LEAST_COSINE)
        return results

    def minilm(self):
        model = example("minilm/embed.py", "Embedder")().eval()
        tokenizer = transformers().AutoTokenizer.from_pretrained(model.encoder.name_or_path)
        texts = articles()[:ARTICLES]
        texts += [text.partition(". ")[0] for text in texts]
        encoded = tokenizer(texts, padding="max_length", truncation=True, max_length=LENGTH)
        tokens, mask = np.array(encoded.input_ids), np.array(encoded.attention_mask)
        expected = model(torch.tensor(tokens), torch.tensor(mask)).numpy()
        examples = torch.tensor(tokens[:2]), torch.tensor(mask[:2])
        peers = dict(serving_peers.onnxruntime_int8_settings(model, examples, THREADS, self.work))
        for batch in BATCHES:
            full = np.flatnonzero(mask.all(axis=1))[:batch]  # Padding would save Kiln work.
            name, inputs = f"MiniLM, {batch} x {LENGTH}", (tokens[full], mask[full])
            artifacts = self.export(f"minilm{batch}", model, *inputs)
            self.judge_results(name, artifacts, expected, batch, tokens, mask)
            calls = {key: lambda run=run, x=inputs: run(*x) for key, run in peers.items()}
            seconds = in_turns(bound(artifacts, *inputs) | calls)
            fastest = min(peers, key=seconds.get)
            cosine = least_cosine(peers[fastest](tokens, mask), expected)
            print(f"     ONNX Runtime is fastest with {fastest}; its least cosine is {cosine:.4f}")
            seconds["ONNX Runtime"] = seconds[fastest]
            gain, sources = ratio_of(seconds, "ONNX Runtime", "int8")
            self.verdicts.at_least(f"{name}: int8's speed over ONNX Runtime's", gain, 1.3, sources)
            self.judge_bf16(name, seconds)

    def resnet(self):
        classifier = transformers().AutoModelForImageClassification
        name, model = "ResNet-50", classifier.from_pretrained("microsoft/resnet-50")
        images = [Image.open(path).convert("RGB").resize((224, 224)) for path in photographs()]
        pixels = (np.array(images) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        pixels = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)
        expected = model(torch.tensor(pixels)).logits.numpy()
        artifacts = self.export("resnet", model, pixels[:1])
        results = self.judge_results(name, artifacts, expected, 1, pixels)
        same = (results["int8"].argmax(1) == expected.argmax(1)).sum()
        self.verdicts.add(f"{name}: int8 picks f32's class", same, None, f"of {len(images)}")
        seconds = in_turns(bound(artifacts, pixels[:1]))
        gain, sources = ratio_of(seconds, "f32", "int8")
        passes, limit = gain >= 1.5 if has_vnni() else None, "at least 1.5 with VNNI"
        self.verdicts.add(f"{name}: int8's speed over f32's", gain, passes, limit, sources)
        self.judge_bf16(name, seconds)

    def cube(self):
        factors = np.random.default_rng(0).normal(size=(2, 1024, 1024)).astype(bfloat16)
        calls = {}
        for kind, dtype in ("f32", np.float32), ("bf16", bfloat16):
            (module := self.work / f"cube_{kind}.hlo").write_text(CUBE.replace("TYPE", kind))
            a, b, product = map(aligned_copy, (*factors.astype(dtype), factors[0].astype(dtype)))
            calls[kind] = self.compile(module, "f32").bind([a, b], [product])
            calls[kind]()
            expected = a.astype(np.float32) @ b.astype(np.float32)
            np.testing.assert_allclose(product.astype(np.float32), expected, rtol=2**-8, atol=1e-3)
        self.judge_bf16("1024-cube", in_turns(calls))


PARTS = ["minilm", "resnet", "cube"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for hlo-compile")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as work, torch.no_grad():
        bench = Bench(options, Path(work))
        for part in options.parts or PARTS:
            getattr(bench, part)()
    return bench.verdicts.finish(options.json)


if __name__ == "__main__":
    sys.exit(main())
