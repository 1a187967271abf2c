#!/usr/bin/env python3
"""Programs whose cost must grow no faster than their size n. Needs jax.

scaling.py --compiler build/bin/hlo-compile [NAME ...]

Each is compiled and run at n and at 10 n, and checked against XLA:CPU. Ten times the size may cost
at most 30 times the run time (cache effects included) and 15 times the compile time.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

import bench
import jax
import jax.numpy as jnp
import numpy as np
from artifact import compile_lowered
from jax import lax
from timing import best_seconds
from workloads import Workload


def scan_stacks_outputs(v):
    return lax.scan(lambda c, e: (c * 0.5 + e,) * 2, 0.0, v)


def scan_returns_element_it_overwrites(v):
    def step(v, i):
        return lax.dynamic_update_slice(v, lax.dynamic_slice(v, (i + 2,), (4,)) * 0.5, (i,)), v[i]

    return lax.scan(step, v, jnp.arange(v.size - 6))


def branch_in_loop_forwards_carry(v):
    return lax.fori_loop(
        0, v.size, lambda i, v: lax.cond(i % 5 == 0, lambda: v.at[i].add(1.0), lambda: v), v
    )


def cumulative_sum_and_max(v):
    return jnp.cumsum(v), lax.cummax(v, reverse=True)


def window_over_huge_constant(v):
    def box(a):
        return lax.reduce_window(a, 0.0, lax.add, (9,), (1,), "SAME")

    return box(v) / box(jnp.ones_like(v))


def unrolled_stencil_chain(v):
    u = jnp.resize(v, 1024)
    for _ in range(v.size):
        padded = jnp.pad(u, 1)
        u = (padded[:-2] + padded[2:]) * 0.25 + jnp.roll(u, 3) * 0.5
    return u


def unrolled_coupled_recurrence(v):
    p, q = v[:16], v[-16:]
    for k in range(v.size):
        gain = v[k] / 64
        p, q = p + gain * jnp.tanh(q), q - gain * p
    return p, q


def stack_of_unrolled_steps(v):
    x, steps = v[:16], []
    for _ in range(v.size):
        x = x * x * 0.5 + 0.1
        steps.append(x)
    return jnp.stack(steps)


def random_elementwise_dag(v):
    """Each op reads the last value and any earlier one, so that many values stay live."""
    pick, values = random.Random(0), [v[:64], v[-64:]]
    for _ in range(v.size):
        op = pick.choice([lax.add, lax.sub, lax.max, lax.min])
        values.append(op(values[-1] * 0.5, pick.choice(values)))
    return values[-1]


def element_swaps(v):
    def swap(i, v):
        j = (i * 7919) % v.size
        return v.at[i].set(v[j]).at[j].set(v[i])

    return lax.fori_loop(0, v.size, swap, v)


def gradient_of_indexing_loop(v):
    def total(v):
        return lax.scan(
            lambda s, i: (s + v[i] * v[(i * 31) % v.size], None), 0.0, jnp.arange(v.size)
        )[0]

    return jax.grad(total)(v)


def unrolled_updates(v):
    u = jnp.resize(v, 64 * v.size)
    for i in range(v.size):
        u = u.at[64 * i].set(u[64 * i - 3] * 0.5 + v[i])
    return u


def chained_table_lookups(v):
    table = (v * 1000).astype(jnp.int32) % v.size
    positions = jnp.arange(16)
    for _ in range(v.size):
        positions = (table[positions] + positions) % v.size
    return positions


def nested_loops_fill_rows(v):
    def row(i, v):
        return lax.fori_loop(0, 4, lambda j, v: v.at[4 * i + j].add(v[4 * i]), v)

    return lax.fori_loop(0, v.size // 4, row, v)


def histogram_by_switch(v):
    def count(i, bins):
        branches = [lambda b: b, lambda b: b.at[i].add(1.0), lambda b: b.at[i // 2].add(v[i])]
        return lax.switch((v[i] * 3).astype(jnp.int32), branches, bins)

    return lax.fori_loop(0, v.size, count, jnp.zeros_like(v))


PROGRAMS = {
    scan_stacks_outputs: 10_000,
    scan_returns_element_it_overwrites: 5_000,
    branch_in_loop_forwards_carry: 10_000,
    cumulative_sum_and_max: 20_000,
    window_over_huge_constant: 20_000,
    unrolled_stencil_chain: 20,
    unrolled_coupled_recurrence: 30,
    stack_of_unrolled_steps: 200,
    random_elementwise_dag: 1_000,
    element_swaps: 5_000,
    gradient_of_indexing_loop: 5_000,
    unrolled_updates: 50,
    chained_table_lookups: 30,
    nested_loops_fill_rows: 10_000,
    # A processor learns a few thousand random branches by heart, which is no cost of the code.
    histogram_by_switch: 50_000,
}


def cost(program, n, compiler):
    work = Workload(
        lambda _, v: program(v), (np.random.default_rng(0).uniform(0.1, 1, n).astype(np.float32),)
    )
    lowered = bench.lower(work, True)
    # Unoptimised, because XLA's own optimiser can blow up on these.
    reference = lowered.compile(
        {"xla_disable_hlo_passes": "fusion,constant_folding", "xla_backend_optimization_level": 0}
    )
    expected = [np.array(x) for x in jax.tree.leaves(reference(*work.inputs))]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "module.so")
        compile_s = compile_lowered(compiler, lowered, library)
        return compile_s, best_seconds({"run": bench.kiln_caller(library, work, expected)})["run"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    verdicts, rows = [], {}
    for program, n in PROGRAMS.items():
        if options.names and program.__name__ not in options.names:
            continue
        try:
            (compile_small, run_small), (compile_large, run_large) = (
                cost(program, k, options.compiler) for k in (n, 10 * n)
            )
            verdicts.append(compile_large <= 15 * compile_small and run_large <= 30 * run_small)
            rows[program.__name__] = {
                "compile_s": [compile_small, compile_large],
                "run_s": [run_small, run_large],
            }
            text = f"compile {compile_small:.2f} -> {compile_large:.2f} s"
            text += f", run {run_small * 1e3:.3f} -> {run_large * 1e3:.3f} ms"
        except Exception as error:
            verdicts.append(False)
            text = str(error)
        print(f"{'ok  ' if verdicts[-1] else 'FAIL'} {program.__name__}: {text}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
