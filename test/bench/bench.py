#!/usr/bin/env python3
"""Times Kiln beside XLA:CPU on the same programs, in one run. Needs jax.

  bench.py --compiler build/bin/hlo-compile [NAME or GROUP ...] [--peers PYTHON] [--json FILE]
  bench.py --export DIR NAME         write NAME.pb, NAME.mlir and the inputs as .npy
  bench.py                           XLA alone

The programs are those of workloads.py. Those of more_workloads.py, the group `more`, run if named.

Kiln's result must agree with XLA's before it is timed. timing.py has the method. XLA runs with the
weights as arguments and as constants, and keeps the faster. Its cost of calling a trivial program
from Python is subtracted from its time; nothing is subtracted from Kiln's. Compile time (to a
loaded executable for XLA, the whole hlo-compile process for Kiln) and scratch memory are for the
module with the weights as arguments. Every ratio is the other side over Kiln: above 1, Kiln is
ahead. A share of the machine's peak is of the better of two readings, before and after the timing.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import best_seconds, machine_limits, spread


def all_workloads():
    """JAX is imported late throughout, because it counts the cores before --threads can apply."""
    import more_workloads  # noqa: F401
    from workloads import WORKLOADS

    return WORKLOADS


def embed_constants():
    """Keeps closed-over arrays in the module; JAX 0.12 would make arguments of them."""
    import jax

    if "jax_embedded_constants_max_bytes" in jax.config.values:
        jax.config.update("jax_embedded_constants_max_bytes", 1 << 31)


def lower(work, baked):
    import jax

    embed_constants()
    if baked:
        weights = jax.device_put(work.weights)
        return jax.jit(
            lambda *x: work.fn(weights, *x), donate_argnums=work.donate, keep_unused=True
        ).lower(*work.inputs)
    donate = tuple(i + 1 for i in work.donate)
    return jax.jit(work.fn, donate_argnums=donate, keep_unused=True).lower(
        work.weights, *work.inputs
    )


def xla_caller(executable, work, baked):
    """A donated input is the first one, and its new value the first result."""
    import jax

    fixed = [] if baked else [jax.device_put(work.weights)]
    inputs = list(jax.tree.map(jax.numpy.array, work.inputs))

    def call():
        results = executable(*fixed, *inputs)
        jax.tree.leaves(results)[-1].block_until_ready()
        if work.donate:
            inputs[0] = results[0]
        return results

    return call


def check_results(results, expected, rtol):
    import numpy as np

    for i, (got, want) in enumerate(zip(results, expected, strict=True)):
        allowed = rtol * np.abs(want).max() if want.dtype.kind == "f" else 0
        error = np.abs(got.astype(np.float64) - want).max()
        if not error <= allowed:
            raise RuntimeError(
                f"result {i} differs from XLA's by {error:.3g}, allowed {allowed:.3g}"
            )


def kiln_caller(library, work, expected, weights=None):
    import jax
    from artifact import Artifact, aligned_copy, aligned_empty

    arguments = [aligned_copy(x) for x in jax.tree.leaves(work.inputs)]
    donated = len(jax.tree.leaves(work.inputs[0])) if work.donate else 0
    results = arguments[:donated] + [aligned_empty(x) for x in expected[donated:]]
    call = Artifact(library).bind(
        [aligned_copy(x) for x in jax.tree.leaves(weights)] + arguments, results
    )
    call()
    check_results(results, expected, work.rtol)
    return call


def measure(name, options):
    import jax
    import numpy as np
    from artifact import Artifact, compile_lowered
    from workloads import Workload

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    trivial = Workload(lambda _, x: -x, (np.float32(1),))
    callers = {"call": xla_caller(lower(trivial, True).compile(), trivial, True)}
    work = all_workloads()[name][1]()
    plain = lower(work, False)
    baked = lower(work, True) if work.weights is not None else plain
    start = time.perf_counter()
    executable = plain.compile()
    row = {
        "xla_compile_s": time.perf_counter() - start,
        "xla_scratch": executable.memory_analysis().temp_size_in_bytes,
    }
    callers["xla"] = xla_caller(executable, work, False)
    expected = [np.array(x) for x in jax.tree.leaves(callers["xla"]())]
    if baked is not plain:
        callers["xla_baked"] = xla_caller(baked.compile(), work, True)
    if options.compiler:
        with tempfile.TemporaryDirectory() as folder:
            for stem, lowered in [("plain", plain), ("baked", baked)][: 1 + (baked is not plain)]:
                library = Path(folder, f"{stem}.so")
                seconds = compile_lowered(
                    options.compiler, lowered, library, shlex.split(options.flags)
                )
                row[f"kiln_{stem}_compile_s"] = seconds
            artifact = Artifact(Path(folder, "plain.so"))
            row["kiln_scratch"] = artifact.scratch_bytes
            artifact.close()
            kiln_caller(Path(folder, "plain.so"), work, expected, work.weights)
            callers["kiln"] = kiln_caller(library, work, expected)
    finds_peak = work.flops and not options.threads
    peak_before = machine_limits()[0] if finds_peak else 0
    best = best_seconds(callers)
    row["peak_gigaflops"] = max(peak_before, machine_limits()[0]) if finds_peak else None
    xla = min(seconds for side, seconds in best.items() if side.startswith("xla"))
    return row | {
        "flops": work.flops,
        "xla_s": max(xla - best["call"], xla / 4),
        "kiln_s": best.get("kiln"),
    }


def export(name, folder):
    import jax
    import numpy as np

    work = all_workloads()[name][1]()
    lowered = lower(work, True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.pb").write_bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    (folder / f"{name}.mlir").write_text(lowered.as_text())
    for i, x in enumerate(jax.tree.leaves(work.inputs)):
        np.save(folder / f"{name}.in{i}.npy", x)


def run_json(*command):
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"JAX_TRACEBACK_FILTERING": "off"}
    )
    if done.returncode != 0:
        raise RuntimeError((done.stderr.strip().splitlines() or [f"exited {done.returncode}"])[-1])
    return json.loads(done.stdout.splitlines()[-1])


def describe(name, row):
    def side(label, seconds, compile_s, scratch):
        return f"{label} {seconds * 1e3:8.3f} ms {compile_s:5.2f} s {scratch / 1e6:6.2f} MB"

    text = f"{name:22} " + side("XLA", row["xla_s"], row["xla_compile_s"], row["xla_scratch"])
    if row["kiln_s"]:
        text += side(" | Kiln", row["kiln_s"], row["kiln_plain_compile_s"], row["kiln_scratch"])
        text += f" | {row['xla_s'] / row['kiln_s']:5.2f}x"
    if "kiln_baked_compile_s" in row:
        text += f" | {row['kiln_baked_compile_s']:.1f} s with weights"
    if row["flops"]:
        gigaflops = row["flops"] / (row["kiln_s"] or row["xla_s"]) / 1e9
        text += f" | {gigaflops:.0f} GFLOP/s"
        if peak := row["peak_gigaflops"]:
            text += f", {gigaflops / peak:.0%} of the f32 peak of {peak:.0f}"
    return text + "".join(
        f" | {peer} {seconds * 1e3:.3f} ms" for peer, seconds in row["peers"].items()
    )


def summarize(label, rows):
    speeds = [row["xla_s"] / row["kiln_s"] for row in rows]
    fastest = [
        min(row["xla_s"], *row["peers"].values()) / row["kiln_s"] for row in rows if row["peers"]
    ]

    def total(xla, kiln):
        return sum(row[xla] for row in rows) / max(sum(row[kiln] for row in rows), 1e-9)

    text = f"{label} ({len(rows)}): speed {spread(speeds)}"
    text += f"; total compile {total('xla_compile_s', 'kiln_plain_compile_s'):.2f}x"
    text += f"; total scratch {total('xla_scratch', 'kiln_scratch'):.2f}x"
    return text + (f"; fastest peer {spread(fastest)}" if fastest else "")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--compiler")
    parser.add_argument("--flags", default="", help="more hlo-compile flags")
    parser.add_argument("--threads", type=int, help="pin both sides to this many cores")
    parser.add_argument("--peers", metavar="PYTHON", help="also run peers.py with this interpreter")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--export", type=Path, metavar="DIR")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    if options.worker:
        return print(json.dumps(measure(options.worker, options)))
    groups = {name: group for name, (group, _) in all_workloads().items()}
    wanted = set(options.names) or set(groups.values()) - {"more"}
    chosen = {name: group for name, group in groups.items() if {name, group} & wanted}
    if not chosen:
        sys.exit(f"no such workload; there are: {' '.join(groups)}")
    if options.export:
        for name in chosen:
            export(name, options.export)
        return 0
    rows = {}
    for name, group in chosen.items():
        try:
            peers = (
                run_json(options.peers, str(Path(__file__).with_name("peers.py")), name)
                if options.peers
                else {}
            )
            rows[name] = run_json(sys.executable, *sys.argv, "--worker", name) | {
                "group": group,
                "peers": peers,
            }
            print(describe(name, rows[name]), flush=True)
        except RuntimeError as error:
            print(f"{name:22} FAILED: {error}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    for group in [*dict.fromkeys(chosen.values()), "all"] if options.compiler else []:
        if found := [row for row in rows.values() if group in (row["group"], "all")]:
            print(summarize(group, found))
    return 0 if len(rows) == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
