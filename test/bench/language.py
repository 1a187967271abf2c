#!/usr/bin/env python3
"""The chat example on SmolLM2-135M in int8 and int4, beside llama.cpp in Q8_0 and Q4_0.

language.py --compiler build/bin/hlo-compile [--keep DIR] [--kinds int8] [PART...]

export      Times the example's one command, and takes its peak memory.
size        Compares the program and its weights with llama.cpp's model file.
start       Times the program from its start to the first token of a reply.
speed       Times its object and weights beside llama_decode, in turns, on the same tokens. Each
            side counts with the median of its best turn. For each row, llama.cpp gets the fastest
            of its settings: flash attention and the cache's type, then mmap, then the batch size.
            It gives up if other work keeps its threads waiting.
perplexity  Scores 40 windows of 512 tokens of news articles, from gensim's test data. For Kiln that
            takes a third entry point, which gives every position's scores; the program's own two
            must agree with it on the first window. Kiln and llama.cpp in f32 must both have
            PyTorch's perplexity on the first four.

--keep holds what does not depend on the compiler: the modules, llama.cpp's files and settings, and
its and PyTorch's perplexities. Needs Kiln's Python package and requirements/language.txt.
"""

import argparse
import functools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import llama
import numpy as np
from artifact import Artifact, aligned_copy
from examples import EXAMPLES, example, transformers
from samples import articles
from timing import Verdicts, best_seconds, undisturbed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEERS = {"int8": "Q8_0", "int4": "Q4_0"}
THREADS, CONTEXT, WINDOW, WINDOWS, CHECKED_WINDOWS = 2, 2048, 512, 40, 4
# Where a row starts, how many tokens it reads, and the least that Kiln must gain.
ROWS = {
    "prefill of 128": (0, 128, 1.1),
    "decode at 32": (32, 1, 1.1),
    "prefill of 1,024": (0, 1024, 1.1),
    "decode at 1,500": (1500, 1, 2),
}
PAUSE = 0.2  # llama.cpp's threads spin for up to this long after a call.


class Kiln:
    """The entry points of a library, with one cache. `reader` is like that of llama.Llama."""

    def __init__(self, library, names):
        self.entries = [Artifact(library, THREADS, name) for name in names]
        self.scores, *self.cache = self.entries[0].zero_results()

    def reader(self, tokens, start):
        calls = []
        for at in range(0, len(tokens), WINDOW):
            chunk = tokens[at : at + WINDOW]
            numbers = map(aligned_copy, (chunk, np.int64(start + at), np.int32(len(chunk))))
            entry = self.entries[0 if len(chunk) > 1 else -1]
            calls.append(entry.bind([*self.cache, *numbers], [self.scores, *self.cache]))

        def read():
            for call in calls:
                call()
            return self.scores

        return read


def in_turns(sides, text, row, rounds):
    """The seconds that each side takes for a call of the row."""
    start, count, _ = ROWS[row]
    readers = {}
    for name, side in sides.items():
        side.reader(text[: start or 2], 0)()  # This also brings the weights in.
        readers[name] = side.reader(text[start : start + count], start)
    return undisturbed(lambda: best_seconds(readers, 0.4, rounds, least=1, pause=PAUSE))


def losses(scores, following):
    """The negative log-probability that each row of scores gives to the token that follows."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    chosen = shifted[np.arange(len(following)), following]
    return np.log(np.exp(shifted, out=shifted).sum(axis=1, dtype=np.float64)) - chosen


def perplexity(mean_losses):
    return float(np.exp(np.mean(mean_losses)))


class Bench:
    def __init__(self, options, work):
        self.compiler, self.flags, self.kinds = options.compiler, options.flags, options.kinds
        self.work, self.keep = work, options.keep or work
        self.keep.mkdir(parents=True, exist_ok=True)
        self.verdicts = Verdicts()

    def kept(self, name, write):
        """The path of a file that `write` makes once."""
        path = self.keep / name
        if not path.exists():
            write(partial := path.with_stem(path.stem + "_partial"))
            partial.rename(path)
        return path

    def remembered(self, name, compute):
        path = self.kept(f"{name}.json", lambda path: path.write_text(json.dumps(compute())))
        return json.loads(path.read_text())

    @functools.cached_property
    def model(self):
        return example("chat/export.py", "load")(MODEL)

    @functools.cached_property
    def tokenizer(self):
        return transformers().AutoTokenizer.from_pretrained(MODEL)

    @functools.cached_property
    def text(self):
        tokens = self.remembered(
            "text", lambda: self.tokenizer.encode("\n".join(articles()), verbose=False)
        )
        return np.array(tokens[: WINDOWS * WINDOW])

    def gguf(self, kind):
        if kind == "F32":
            return self.kept(
                "F32.gguf", lambda to: llama.write_gguf(self.model, self.tokenizer, to)
            )
        return self.kept(f"{kind}.gguf", lambda to: llama.quantize(self.gguf("F32"), to, kind))

    def llama(self, kind, setting):
        return closing(llama.Llama(self.gguf(kind), setting, CONTEXT, THREADS))

    def build(self, kind, *more):
        """Runs the example's command, and returns the most bytes that a step of it held."""
        command = [sys.executable, EXAMPLES / "chat/build.py", MODEL, self.work / kind, *more]
        command += ["--compiler", self.compiler, f"--quantize={kind}", *self.flags]
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            log.seek(0)
            if status != 0:
                raise RuntimeError(f"the example failed:\n{log.read()}")
        return usage.ru_maxrss * 1024

    def built(self, kind):
        if not (self.work / kind).exists():
            self.build(kind, "--modules", self.keep / "modules")
        return self.work / kind

    def chat(self, kind):
        """The example's object, linked so that Python can call it."""
        folder, runtime = self.built(kind), self.compiler.parent / "../lib/libkiln_runtime.a"
        if not (library := folder / "chat.so").exists():
            inputs = folder / "chat.o", "-Wl,--whole-archive", runtime, "-Wl,--no-whole-archive"
            subprocess.run(["cc", "-shared", *inputs, "-pthread", "-lm", "-o", library], check=True)
        return Kiln(library, ["chat_prefill", "chat_decode"])

    def export(self):
        for kind in self.kinds:
            start = time.perf_counter()
            peak = self.build(kind)
            seconds = time.perf_counter() - start
            self.verdicts.at_most(f"{kind}: seconds to export and compile", seconds, 120)
            self.verdicts.at_most(f"{kind}: GB to export and compile", peak / 1e9, 4)

    def size(self):
        for kind in self.kinds:
            ours = sum((self.built(kind) / x).stat().st_size for x in ("chat", "chat.weights"))
            theirs = self.gguf(PEERS[kind]).stat().st_size
            name, figures = (
                f"{kind}: size over {PEERS[kind]}'s",
                {"Kiln": ours, "llama.cpp": theirs},
            )
            self.verdicts.at_most(
                name, ours / theirs, 1.1, {x: n / 1e6 for x, n in figures.items()}
            )

    def start(self):
        def first_token(program):
            command, pipe = [program, f"--threads={THREADS}", "--temperature=0"], subprocess.PIPE
            start = time.perf_counter()
            with subprocess.Popen([*command, "--tokens=4"], stdin=pipe, stdout=pipe) as process:
                process.stdin.write(b"What is the capital of France?\n")
                process.stdin.close()
                first, seconds = process.stdout.read(1), time.perf_counter() - start
                assert (first + process.stdout.read()).strip(), "there was no reply"
            return seconds

        for kind in self.kinds:
            program = self.built(kind) / "chat"
            median = statistics.median(first_token(program) for _ in range(9))
            self.verdicts.at_most(f"{kind}: ms to the first token", median * 1e3, 200)

    def best_setting(self, kind, row):
        @functools.cache
        def seconds(setting):
            with self.llama(kind, setting) as side:
                return in_turns({kind: side}, self.text, row, rounds=1)[kind]

        best = llama.Setting()
        for change in llama.changes(tokens=ROWS[row][1]):
            best = min((best._replace(**values) for values in change), key=seconds)
        return best

    def setting(self, kind, row):
        return llama.Setting(
            *self.remembered(f"{kind} {row}", lambda: self.best_setting(kind, row))
        )

    def speed(self):
        print(llama.features())
        for kind in self.kinds:
            ours, peer = self.chat(kind), PEERS[kind]
            for row, (_, count, least) in ROWS.items():
                print(f"     {peer}, {row}: {(setting := self.setting(peer, row))}")
                with self.llama(peer, setting) as theirs:
                    sides, rounds = {"Kiln": ours, "llama.cpp": theirs}, 3 if count > WINDOW else 5
                    seconds = in_turns(sides, self.text, row, rounds)
                rates = {name: count / time for name, time in seconds.items()}
                gain = rates["Kiln"] / rates["llama.cpp"]
                self.verdicts.at_least(f"{kind}: {row}, tokens/s over {peer}'s", gain, least, rates)

    def window_losses(self, score, count=WINDOWS):
        windows = self.text.reshape(-1, WINDOW)[:count]
        return [losses(score(tokens)[:-1], tokens[1:]).mean() for tokens in windows]

    def pytorch_losses(self):
        import torch

        model = torch.no_grad()(self.model)
        return self.window_losses(lambda x: model(torch.tensor(x)[None]).logits[0].numpy())

    def llama_losses(self, kind, count):
        def compute():
            with self.llama(kind, llama.Setting()) as side:
                return self.window_losses(lambda x: side.reader(x, 0, every=True)(), count)

        return self.remembered(f"{kind} losses", compute)

    def kiln_losses(self, kind, count):
        def export(path):
            import torch

            import kiln

            step = example("chat/export.py", "Step")(self.model, WINDOW, scored=WINDOW)
            kiln.export(step, torch.tensor(self.text[:WINDOW]), torch.tensor(0), path=path)

        library = self.work / f"scores_{kind}.so"
        flags = [f"--quantize={kind}", *self.flags] if kind in PEERS else []
        command = [self.compiler, self.kept("scores.pb", export), "-o", library, "--name=scores"]
        subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
        side = Kiln(library, ["scores"])
        return self.window_losses(lambda tokens: side.reader(tokens, 0)(), count)

    def chat_loss(self, kind):
        """On the first window, with prefill for every 32nd position and decode for the rest."""
        side, text = self.chat(kind), self.text[:WINDOW]
        starts = [0 if i % 32 == 31 else i for i in range(WINDOW - 1)]
        scores = [side.reader(text[at : i + 1], at)()[0].copy() for i, at in enumerate(starts)]
        return losses(np.array(scores), text[1:]).mean()

    def perplexity(self):
        def compare(name, limit, sides):
            figures = {side: perplexity(each) for side, each in sides.items()}
            first, second = figures.values()
            self.verdicts.at_most(name, abs(first / second - 1) * 100, limit, figures)

        exact, few = self.remembered("PyTorch losses", self.pytorch_losses), CHECKED_WINDOWS
        floats = {"Kiln": self.kiln_losses("f32", few), "llama.cpp": self.llama_losses("F32", few)}
        for side, each in floats.items():
            name = f"f32: % between {side}'s perplexity and PyTorch's"
            compare(name, 0.1, {side: each, "PyTorch": exact[:few]})
        for kind in self.kinds:
            ours, peer = self.kiln_losses(kind, WINDOWS), PEERS[kind]
            name = f"{kind}: % between the program's perplexity and the third entry point's"
            compare(name, 2, {"program": self.chat_loss(kind), "third": ours[0]})
            sides = {"Kiln": ours, peer: self.llama_losses(peer, WINDOWS), "f32": exact}
            figures = {side: perplexity(each) for side, each in sides.items()}
            base, most = ("f32", 1.01) if kind == "int8" else (peer, 1)
            ratio = figures["Kiln"] / figures[base]
            self.verdicts.at_most(f"{kind}: perplexity over {base}'s", ratio, most, figures)


# Export is first, because a child's peak memory starts from its parent's.
PARTS = ["export", "size", "start", "speed", "perplexity"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--compiler", type=Path, required=True)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for hlo-compile")
    parser.add_argument("--kinds", nargs="+", choices=PEERS, default=[*PEERS])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(options, Path(work))
        for part in PARTS:
            if part in options.parts or not options.parts:
                getattr(bench, part)()
    return bench.verdicts.finish(options.json)


if __name__ == "__main__":
    sys.exit(main())
