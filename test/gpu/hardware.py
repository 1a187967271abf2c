#!/usr/bin/env python3
"""Checks the programs that pack.py put beside it on GPU 0, and times them beside XLA:GPU.

It needs only NVIDIA's driver and JAX. A workload's results must agree with those of XLA in f32.
Both sides then run on arrays that stay on the device, weights included, and wait for each call.
XLA is timed in f32 and at its default precision, which is TF32. As in bench.py, its cost of calling
a trivial program is subtracted, and nothing from Kiln's. Above 1, Kiln is ahead.
"""

import argparse
import ctypes
import importlib
import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

HERE = Path(__file__).resolve().parent
# Each of XLA's sides, and its precision of products.
PRECISIONS = {"f32": "highest", "default": None}
# Each job holds a context of the GPU.
CONFORMANCE_JOBS = 4
T = TypeVar("T")


def apart(function: Callable[..., T], *arguments: object) -> T:
    """In a process of its own, since a fault spoils every later call of the driver."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def describe_machine() -> dict[str, str]:
    cuda, jax = map(importlib.import_module, ["cuda", "jax"])
    cuda.start()
    name, version = ctypes.create_string_buffer(256), cuda.make("cuDriverGetVersion")
    cuda.call("cuDeviceGetName", name, len(name), 0)
    return {
        "device": name.value.decode(),
        "driver": f"CUDA {version // 1000}.{version % 1000 // 10}",
        "jax": jax.__version__,
        "platform": jax.default_backend().upper(),
        "jax_device": jax.devices()[0].device_kind,
    }


def kiln_caller(name: str, work: Any, expected: list[Any]) -> Callable[[], None]:
    """Runs the program once, and checks its results."""
    artifact, bench, cuda, jax, np = map(
        importlib.import_module, ["artifact", "bench", "cuda", "jax", "numpy"]
    )
    cuda.start()
    program = artifact.Artifact(HERE / f"{name}.so")
    weights, inputs = (
        [cuda.upload(np.asarray(x).tobytes()) for x in jax.tree.leaves(arrays)]
        for arrays in (work.weights, work.inputs)
    )
    donated = len(jax.tree.leaves(work.inputs[0])) if work.donate else 0
    results = inputs[:donated] + [cuda.upload(b"\xff" * x.nbytes) for x in expected[donated:]]
    cuda.call("cuCtxSynchronize")
    tables = [(ctypes.c_void_p * len(side))(*side) for side in (weights + inputs, results)]
    library, context = program.library, program.context

    def call() -> None:
        if library.kiln_gpu_run(context, *tables, None) or library.kiln_gpu_wait(context):
            raise RuntimeError(library.kiln_context_error(context).decode())

    call()
    got = [
        np.frombuffer(cuda.download(address, x.nbytes), x.dtype).reshape(x.shape)
        for address, x in zip(results, expected, strict=True)
    ]
    bench.check_results(got, expected, work.rtol)
    return call


def measure(name: str, is_timed: bool) -> dict[str, float]:
    """The seconds of each side, if they are timed."""
    bench, jax, np, timing, workloads = map(
        importlib.import_module, ["bench", "jax", "numpy", "timing", "workloads"]
    )

    def xla_caller(work: Any, precision: str | None) -> Any:
        with jax.default_matmul_precision(precision):
            return bench.xla_caller(bench.lower(work, False).compile(), work, False)

    work = workloads.WORKLOADS[name][1]()
    callers = {"f32": xla_caller(work, PRECISIONS["f32"])}
    expected = [np.array(x) for x in jax.tree.leaves(callers["f32"]())]
    callers["kiln"] = kiln_caller(name, work, expected)
    if not is_timed:
        return {}
    callers["default"] = xla_caller(work, PRECISIONS["default"])
    callers["call"] = xla_caller(workloads.Workload(lambda _, x: -x, (np.float32(1),)), None)
    best = timing.best_seconds(callers)
    return best | {side: max(best[side] - best["call"], best[side] / 4) for side in PRECISIONS}


def conforms() -> bool:
    folder = HERE / "conformance"
    command = [sys.executable, str(folder / "check.py"), f"--compiler={folder}/precompiled"]
    print("Conformance cases:", flush=True)
    return subprocess.run([*command, f"--jobs={CONFORMANCE_JOBS}"], check=False).returncode == 0


def summarise(rows: dict[str, dict[str, float]], groups: dict[str, str], title: str) -> None:
    spread = importlib.import_module("timing").spread
    for group in [*dict.fromkeys(groups.values()), "all"]:
        wanted = [name for name in groups if group in (groups[name], "all")]
        found = [rows[name] for name in wanted if rows.get(name)]
        for side in PRECISIONS if found else []:
            ratios = spread([row[side] / row["kiln"] for row in found])
            print(f"{group} ({len(found)} of {len(wanted)}), {title} {side}: {ratios}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads, groups or conformance; by default all")
    parser.add_argument("--json", type=Path, help="write the machine and the times there")
    parser.add_argument("--rehearse", action="store_true", help="time even what is no GPU")
    options = parser.parse_args()
    if not (HERE / "contents.json").exists():
        sys.exit("run the copy of this script that pack.py packs")
    contents = json.loads((HERE / "contents.json").read_text())
    has_cases = (HERE / "conformance").exists()
    known = {*contents["workloads"], *contents["workloads"].values(), *["conformance"] * has_cases}
    chosen = set(options.names) or known
    if chosen - known:
        sys.exit(f"there are only: {' '.join(sorted(known))}")
    groups = {name: g for name, g in contents["workloads"].items() if {name, g} & chosen}

    # XLA would otherwise take most of the GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    try:
        machine = apart(describe_machine)
    except Exception as error:
        sys.exit(f"cannot start NVIDIA's driver and JAX: {error}")
    is_stand_in = "stand-in" in machine["device"]
    kiln, xla = "Kiln on the stand-in" if is_stand_in else "Kiln", f"XLA:{machine['platform']}"
    is_gpu = not is_stand_in and machine["platform"] == "GPU"
    print(f"Kiln ({contents['flags']}) runs on: {machine['device']}, {machine['driver']}")
    print(f"{xla} of JAX {machine['jax']} runs on: {machine['jax_device']}")
    print(f"The programs were lowered by JAX {contents['jax']}.")
    if not is_gpu:
        print("Not both sides are on a GPU, so this says nothing of a GPU's speed.")

    rows = {}
    for name in groups:
        try:
            row = rows[name] = apart(measure, name, is_gpu or options.rehearse)
        except Exception as error:
            print(f"{name:22} FAILED: {error}", flush=True)
            continue
        line = f"{name:22} agrees" + (f" | {kiln} {row['kiln'] * 1e3:9.3f} ms" if row else "")
        for side in PRECISIONS if row else []:
            line += f" | {xla} {side} {row[side] * 1e3:9.3f} ms {row[side] / row['kiln']:6.2f}x"
        print(line, flush=True)
    summarise(rows, groups, f"{kiln} against {xla}")
    if options.json:
        options.json.write_text(json.dumps(machine | {"seconds": rows}, indent=1))
    cases_pass = "conformance" not in chosen or conforms()
    return 0 if cases_pass and len(rows) == len(groups) else 1


if __name__ == "__main__":
    sys.exit(main())
