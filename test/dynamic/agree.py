#!/usr/bin/env python3
"""Checks generated programs with symbolic sizes against the same programs compiled for exact sizes.

Scratch memory, and so all padding, starts as NaN. Each argument and result ends at an unmapped
page. Needs jax.
"""

import argparse
import collections
import concurrent.futures
import ctypes
import mmap
import multiprocessing
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import programs

LIBC = ctypes.CDLL(None)
CHECK_FAILED = 12


class Options(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("size", "pool", "threads", "run", "user")] + [
        (name, ctypes.c_size_t) for name in ("scratch", "scratch_bytes", "weights", "error", "room")
    ]


def guarded(shape, dtype=np.float32):
    """An array of NaN that ends where an unreadable page starts."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + mmap.PAGESIZE), np.uint8)
    memory[:] = 0xFF
    assert LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + room), mmap.PAGESIZE, 0) == 0
    return memory[room - size : room].view(dtype).reshape(shape)


def build(compiler, program, specs, library, *flags):
    module = library.with_suffix(".mlir")
    module.write_text(jax.export.export(jax.jit(program, keep_unused=True))(*specs).mlir_module())
    command = [compiler, module, "-o", library, "--name=model", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise AssertionError(f"{library.name}: status {done.returncode}: {done.stderr[:300]}")
    return ctypes.CDLL(library)


def call(library, arguments, shapes, threads):
    """The status, and results of these shapes."""
    program = ctypes.byref(ctypes.c_char.in_dll(library, "model_program"))
    library.kiln_program_scratch_bytes_for.restype = ctypes.c_size_t
    size = library.kiln_program_scratch_bytes_for(program, ctypes.c_size_t(threads))
    scratch = guarded((-(-size // 64) * 64,), np.uint8)
    options = Options(ctypes.sizeof(Options), 0, threads, 0, 0, scratch.ctypes.data, scratch.size)
    context = ctypes.c_void_p()
    assert library.kiln_context_create(program, ctypes.byref(options), ctypes.byref(context)) == 0
    results = [guarded(shape) for shape in shapes]
    tables = [
        (ctypes.c_void_p * len(xs))(*(x.ctypes.data for x in xs)) for xs in (arguments, results)
    ]
    status = library.kiln_run(context, *tables)
    library.kiln_context_destroy(context)
    return status, results


def symbols_in_order(program):
    text = " ".join(str(size) for spec in program.specs for size in spec.shape)
    return sorted(program.bounds, key=text.index)


def check(options, seed, folder):
    """Counts how each set of sizes went."""
    program, r = programs.generate(seed), random.Random(seed)
    bounds = ",".join(f"{name}={bound}" for name, bound in program.bounds.items())
    flags = options.flag
    general = build(
        options.compiler, program, program.specs, folder / "general.so", f"--bound={bounds}", *flags
    )
    counts = collections.Counter()
    for turn in range(2):
        sizes = {
            name: r.choice([0, 1, 2, bound, bound] if turn else [r.randint(1, bound)])
            for name, bound in program.bounds.items()
        }
        sizes = {name: min(size, program.bounds[name]) for name, size in sizes.items()}
        specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in program.shapes_at(sizes)]
        try:
            shapes = [x.shape for x in jax.eval_shape(program, *specs)]
            promised = [
                programs.evaluate(x.shape, sizes) for x in jax.eval_shape(program, *program.specs)
            ]
        except Exception:  # Such as the first element of nothing.
            continue
        if shapes != promised:  # JAX takes each symbol to be at least 1.
            continue
        arguments = [guarded(spec.shape) for spec in specs]
        for x in arguments:
            x[...] = np.random.default_rng(seed + x.ndim).normal(size=x.shape) + r.random()
        values = [np.array(sizes[name], np.int32) for name in symbols_in_order(program)]
        status, got = call(general, arguments + values, shapes, threads=2)
        if status == CHECK_FAILED and 0 in sizes.values():  # A size on the way would be negative.
            counts["calls refused at size 0"] += 1
            continue
        assert status == 0, f"status {status} at {sizes}"
        exact = build(options.compiler, program, specs, folder / f"exact{turn}.so", *flags)
        _, wanted = call(exact, arguments, shapes, threads=2)
        _, alone = call(general, arguments + values, shapes, threads=1)
        for i, (x, y, z) in enumerate(zip(got, wanted, alone, strict=True)):
            scale = np.abs(np.nan_to_num(y, posinf=0, neginf=0)).max(initial=1)
            assert np.allclose(x, y, 1e-4, 1e-4 * scale, equal_nan=True), (
                f"result {i} differs at {sizes}"
            )
            assert x.tobytes() == z.tobytes(), f"result {i} depends on the threads at {sizes}"
        counts["programs that agree"] = 1
        counts["calls that agree"] += 1
        counts["of them at size 0"] += 0 in sizes.values()
    return counts


def attempt(options, seed):
    with tempfile.TemporaryDirectory() as folder:
        try:
            return check(options, seed, Path(options.keep or folder))
        except jax.errors.InconclusiveDimensionOperation:
            return collections.Counter({"programs that JAX cannot export": 1})
        except Exception as error:
            return f"{type(error).__name__}: {error}"


def outcomes(options, seeds):
    """Libraries stay loaded, so each batch gets new processes. `max_tasks_per_child` may hang."""
    context, step = multiprocessing.get_context("spawn"), 200 * options.jobs
    for first in range(0, len(seeds), step):
        with concurrent.futures.ProcessPoolExecutor(options.jobs, context) as pool:
            batch = seeds[first : first + step]
            yield from pool.map(attempt, [options] * len(batch), batch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", required=True, type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--flag", action="append", default=[], help="one for hlo-compile")
    parser.add_argument("--keep", type=Path, help="a folder for the files of one program")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    counts = collections.Counter()
    for seed, outcome in zip(seeds, outcomes(options, seeds), strict=True):
        if isinstance(outcome, str):
            print(f"seed {seed}: {outcome}", flush=True)
        counts.update({"programs that fail": 1} if isinstance(outcome, str) else outcome)
    print(*(f"{count} {what}" for what, count in counts.items()), sep="\n")
    return 1 if counts["programs that fail"] or not counts["programs that agree"] else 0


if __name__ == "__main__":
    sys.exit(main())
