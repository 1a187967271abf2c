"""Checks pretrained models against eager, and times Kiln against eager and Inductor.

Needs transformers, timm and a C++ compiler, and downloads 1.4 GB from Hugging Face.
"""

import argparse
import copy
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pretrained
import torch
import torch._inductor.config
import transformers
import workloads

import kiln

BUILD_CHAT = Path(__file__).parents[3] / "docs/examples/chat/build.py"
PROMPT, NEW_TOKENS = "Alan Turing's machines can't think, he wrote in 1950, unless", 32
TOLERANCE = 1e-3
TRAINING = {
    "cnn": lambda: workloads.cnn(width=32, batch=32, side=32),
    "transformer": lambda: workloads.transformer(width=128, layers=4, batch=8, length=64),
}
CHECKED = [*pretrained.MODELS, "generate", *TRAINING]
SYMBOLIC = ["minilm", "resnet18", "gpt2", "vit"]
TIMED = ["minilm", "resnet18", "gpt2", *TRAINING]


def compiled(model, backend, freeze=False):
    options = {"kiln": {"freeze": freeze}, "inductor": {"freezing": freeze}}[backend]
    return torch.compile(model, backend=backend, fullgraph=True, options=options)


@torch.no_grad()
def check_forward(name):
    model, inputs = pretrained.load(name)
    expected = model(**inputs)
    results = [compiled(model, "kiln", freeze)(**inputs) for freeze in (False, True)]
    plain, frozen = ((x - expected).abs().max() / expected.abs().max() for x in results)
    print(f"{name}: off by {plain:.1e} of the largest output, and by {frozen:.1e} when frozen")
    return plain <= TOLERANCE and frozen <= TOLERANCE


@torch.no_grad()
def check_sizes(name):
    """One exported program, at sizes other than its example's."""
    model, inputs = pretrained.load(name)
    inputs = {key: x.repeat(2, *[1] * (x.dim() - 1)) for key, x in inputs.items()}
    dims = {0: torch.export.Dim("batch", max=8)}
    is_text = "input_ids" in inputs
    dims |= {1: torch.export.Dim("length", max=128)} if is_text else {}
    shapes = dict.fromkeys(inputs, dims)
    exported = torch.export.export(model, (), inputs, dynamic_shapes=shapes)
    with tempfile.TemporaryDirectory() as folder:
        kiln.export(exported, path=f"{folder}/model.so")
        program = kiln.load(f"{folder}/model.so")
    errors = []
    for batch, length in (1, 1), (3, 37), (2, 64):
        rows = torch.arange(batch) % 2
        part = {key: x[rows, :length] if is_text else x[rows] for key, x in inputs.items()}
        expected = model(**part)
        errors.append(
            (torch.tensor(program(*part.values())) - expected).abs().max() / expected.abs().max()
        )
    print(f"{name}: off by {max(errors):.1e} with symbolic sizes")
    return max(errors) <= TOLERANCE


def check_training(name):
    model, *batch = TRAINING[name]()
    eager = workloads.training_step(copy.deepcopy(model), *batch)
    ours = workloads.training_step(compiled(model, "kiln"), *batch)
    losses = torch.tensor([(eager(), ours()) for _ in range(50)])
    worst = (losses[:, 1] / losses[:, 0] - 1).abs().max()
    print(
        f"{name}: loss {losses[0, 0]:.3f} to {losses[-1, 0]:.3f}, at worst {worst:.1e} off eager's"
    )
    return worst <= 0.01


def check_generation():
    """Builds the chat example as its README says."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, BUILD_CHAT, "openai-community/gpt2", folder], check=True)
        command = [f"{folder}/chat", "--temperature=0", f"--tokens={NEW_TOKENS}"]
        text = subprocess.check_output(command, input=PROMPT, text=True).removesuffix("\n")

    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    prompt = tokenizer(PROMPT, return_tensors="pt")
    (tokens,) = model.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False)
    print(f"generate: {text!r}")
    is_complete = len(tokens) == prompt.input_ids.numel() + NEW_TOKENS
    return is_complete and text == tokenizer.decode(tokens, clean_up_tokenization_spaces=False)


def check(name):
    torch.compiler.reset()
    if name == "generate":
        return check_generation()
    if name in TRAINING:
        return check_training(name)
    return check_forward(name) and (name not in SYMBOLIC or check_sizes(name))


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(name, calls):
    """Prints the time of each first call, and the median of later ones, which take turns."""
    first = {}
    for label, call in calls.items():
        # Dynamo reads this setting too, so the option alone does not freeze everything.
        with torch._inductor.config.patch(freezing=label == "inductor frozen"):
            first[label] = seconds(call)
    times = {label: [] for label in calls}
    for _ in range(7):
        for label, call in calls.items():
            call()
            times[label] += [seconds(call) for _ in range(3)]
    medians = {label: statistics.median(each) for label, each in times.items()}
    for label, median in medians.items():
        print(f"{name:12} {label:16} {median * 1e3:7.1f} ms, first call {first[label]:5.1f} s")
    return medians


@torch.no_grad()
def time_inference(name):
    model, inputs = pretrained.load(name)
    models = {"eager": model}
    for backend in ("kiln", "inductor"):
        models[backend] = compiled(model, backend)
        models[f"{backend} frozen"] = compiled(model, backend, freeze=True)
    return race(name, {label: lambda m=m: m(**inputs) for label, m in models.items()})


def time_training(name):
    model, *batch = TRAINING[name]()
    models = {"eager": model} | {b: compiled(copy.deepcopy(model), b) for b in ("kiln", "inductor")}
    race(name, {label: workloads.training_step(m, *batch) for label, m in models.items()})


def time_all(names):
    for backend in ("kiln", "inductor"):  # Leaves one-time costs out of the first calls.
        compiled(lambda x: x.sin(), backend)(torch.ones(4))
    inference = []
    for name in names:
        torch.compiler.reset()
        if name in TRAINING:
            time_training(name)
        else:
            inference.append(time_inference(name))
    for ours, rival in (("kiln", "inductor"), ("kiln frozen", "inductor frozen")):
        for theirs in ("eager", rival) if inference else ():
            ratio = statistics.geometric_mean(times[theirs] / times[ours] for times in inference)
            print(f"inference, geomean: {ours} is {ratio:.2f}x {theirs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", nargs="*", choices=CHECKED, default=CHECKED)
    parser.add_argument("--time", nargs="*", choices=TIMED, default=TIMED)
    parser.add_argument("--inductor-cache", help="a folder to reuse; the default is an empty one")
    args = parser.parse_args()

    failed = [name for name in args.check if not check(name)]
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = args.inductor_cache or empty
        if args.time:
            time_all(args.time)
    if failed:
        sys.exit(f"These differ from eager: {', '.join(failed)}")


if __name__ == "__main__":
    main()
