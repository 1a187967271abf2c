#!/usr/bin/env python3
"""Looks for cliffs: times many short programs on Kiln and XLA:CPU in one process. Needs jax.

  sweep.py --compiler build/bin/hlo-compile [--programs FILE ...] [--match REGEX] [--json FILE]

The programs are those of everyday.py unless others are given. All arrays are arguments. Kiln's
result must agree with XLA's before it is timed. XLA's cost of a trivial call is subtracted from its
time, as in bench.py. Every ratio is the peer over Kiln: above 1, Kiln is ahead. The peer is XLA, or
NumPy where a program has a twin in it and that is faster.

With --two-threads it times Kiln alone, on one thread and on two in turns. It fails if the results
differ in any bit, or if two threads are more than 10% slower.
"""

import argparse
import json
import re
import runpy
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from artifact import Artifact, aligned_copy, aligned_empty, compile_lowered
from bench import embed_constants
from timing import best_seconds, median_seconds, spread

HERE = Path(__file__).resolve().parent
# A compiled module with none of these only calls libraries, as for a product or an FFT.
GENERATED_CODE = re.compile(r"kind=kLoop| while\(")
ALLOWED_SLOWDOWN = 1.1


def xla_caller(executable, arrays):
    on_device = jax.device_put(arrays)
    return lambda: jax.block_until_ready(executable(*on_device))


def check(got, want):
    if want.dtype.kind in "biu":
        differing = np.mean(got != want)  # An index may follow a near-tie of floats either way.
        if differing > 1e-3:
            raise RuntimeError(f"{differing:.1%} of an integer result differs from XLA's")
        return
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    error = np.abs(got.astype(wide) - want.astype(wide)).max()
    allowed = (3e-2 if want.dtype.itemsize <= 2 else 2e-3) * np.abs(want.astype(wide)).max()
    if not error <= allowed:
        raise RuntimeError(f"a result differs from XLA's by {error:.3g}, allowed {allowed:.3g}")


def prepare(program):
    """A program is (function, input makers...), or builds (function, inputs, twin or None)."""
    if callable(program):
        return program()
    fn, *makers = program
    rng = np.random.default_rng(0)
    return fn, tuple(make(rng) for make in makers), None


def compile_for_kiln(lowered, options, library):
    return compile_lowered(options.compiler, lowered, library, shlex.split(options.flags), 120)


def against_peers(lowered, arrays, twin, options, library, call_cost):
    start = time.perf_counter()
    compiled = lowered.compile()
    xla = xla_caller(compiled, arrays)
    row = {"xla_compile_s": time.perf_counter() - start}
    row["xla_generates_code"] = bool(GENERATED_CODE.search(compiled.as_text()))
    row["kiln_compile_s"] = compile_for_kiln(lowered, options, library)
    expected = [np.asarray(x) for x in jax.tree.leaves(xla())]
    results = [aligned_empty(x) for x in expected]
    artifact = Artifact(library)
    kiln = artifact.bind([aligned_copy(x) for x in jax.tree.leaves(arrays)], results)
    kiln()
    for got, want in zip(results, expected, strict=True):
        check(got, want)
    rounds = [(median_seconds(xla, 0.04), median_seconds(kiln, 0.04)) for _ in range(2)]
    artifact.close()
    xla_s, kiln_s = map(min, zip(*rounds, strict=True))
    xla_s = max(xla_s - call_cost, xla_s / 4)
    peer_s = min(xla_s, median_seconds(lambda: twin(*arrays), 0.04)) if twin else xla_s
    return row | {"xla_s": xla_s, "peer_s": peer_s, "kiln_s": kiln_s}


def against_one_thread(lowered, arrays, options, library):
    compile_for_kiln(lowered, options, library)
    arguments = [aligned_copy(x) for x in jax.tree.leaves(arrays)]
    results = [aligned_empty(x) for x in jax.tree.leaves(lowered.out_info)]
    artifacts = {"one_thread_s": Artifact(library, 1), "two_threads_s": Artifact(library, 2)}
    callers = {side: artifact.bind(arguments, results) for side, artifact in artifacts.items()}
    bits = set()
    for call in callers.values():
        call()
        bits.add(b"".join(x.tobytes() for x in results))
    row = best_seconds(callers, 0.03)
    for artifact in artifacts.values():
        artifact.close()
    if len(bits) > 1:
        raise RuntimeError("the results depend on the number of threads")
    return row


def measure(name, program, options, call_cost):
    with jax.enable_x64(name.endswith("_f64")):
        fn, arrays, twin = prepare(program)
    wide_types = (np.float64, np.int64, np.uint64, np.complex128)
    wide = any(np.asarray(x).dtype in wide_types for x in jax.tree.leaves(arrays))
    with jax.enable_x64(wide), tempfile.TemporaryDirectory() as folder:
        lowered, library = jax.jit(fn, keep_unused=True).lower(*arrays), Path(folder, "m.so")
        if options.two_threads:
            return against_one_thread(lowered, arrays, options, library)
        return against_peers(lowered, arrays, twin, options, library, call_cost)


def loses_on_two_threads(row):
    return "two_threads_s" in row and row["two_threads_s"] > ALLOWED_SLOWDOWN * row["one_thread_s"]


def describe_threads(row):
    one, two = row["one_thread_s"], row["two_threads_s"]
    text = f"one thread {one * 1e3:9.3f} ms | two {two * 1e3:9.3f} ms | {one / two:5.2f}x"
    return text + " SLOWER" * loses_on_two_threads(row)


def summarize_threads(rows):
    gains = [row["one_thread_s"] / row["two_threads_s"] for row in rows.values()]
    losers = ", ".join(name for name, row in rows.items() if loses_on_two_threads(row))
    return f"two threads over one {spread(gains)}; more than 10% slower: {losers or 'none'}"


def describe_peers(row):
    text = f"XLA {row['xla_s'] * 1e3:9.3f} ms {row['xla_compile_s']:5.2f} s"
    text += f" | Kiln {row['kiln_s'] * 1e3:9.3f} ms {row['kiln_compile_s']:5.2f} s"
    text += f" | {row['peer_s'] / row['kiln_s']:6.2f}x"
    return text + " of NumPy" * (row["peer_s"] < row["xla_s"])


def summarize_peers(rows):
    speeds = {name: row["peer_s"] / row["kiln_s"] for name, row in rows.items()}
    compiles = {name: row["xla_compile_s"] / row["kiln_compile_s"] for name, row in rows.items()}
    text = f"speed {spread(speeds.values())} ({min(speeds, key=speeds.get)})"
    text += f", {sum(speed < 0.9 for speed in speeds.values())} below 0.9x"
    text += f"; compile {statistics.geometric_mean(compiles.values()):.2f}x geomean"
    generated = [ratio for name, ratio in compiles.items() if rows[name]["xla_generates_code"]]
    if 0 < len(generated) < len(rows):
        text += f", {statistics.geometric_mean(generated):.2f}x without the"
        text += f" {len(rows) - len(generated)} for which XLA only calls a library"
    return text


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--flags", default="", help="more hlo-compile flags")
    parser.add_argument(
        "--programs", nargs="+", default=[HERE / "everyday.py"], help="files that define PROGRAMS"
    )
    parser.add_argument("--match", default="")
    parser.add_argument("--two-threads", action="store_true", help="compare with one thread")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    embed_constants()
    trivial = (np.float32(1),)
    call_cost = median_seconds(xla_caller(jax.jit(lambda x: -x).lower(*trivial).compile(), trivial))
    programs = {
        name: program
        for file in options.programs
        for name, program in runpy.run_path(file)["PROGRAMS"].items()
    }
    describe = describe_threads if options.two_threads else describe_peers
    summarize = summarize_threads if options.two_threads else summarize_peers
    rows, failed = {}, []
    for name, program in programs.items():
        if not re.search(options.match, name):
            continue
        try:
            rows[name] = measure(name, program, options, call_cost)
        except RuntimeError as error:
            print(f"{name:34} FAILED: {error}", flush=True)
            failed.append(name)
            continue
        print(f"{name:34} {describe(rows[name])}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if rows:
        print(f"{len(rows)} right, {len(failed)} failed; {summarize(rows)}")
    return 1 if failed or not rows or any(map(loses_on_two_threads, rows.values())) else 0


if __name__ == "__main__":
    sys.exit(main())
