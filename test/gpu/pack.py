#!/usr/bin/env python3
"""Packs compiled programs, and hardware.py to check them, for a machine with a GPU. Needs jax.

The workloads take their weights as arguments, which that machine draws from seeds.
"""

import argparse
import hashlib
import importlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
SCRIPTS = ["gpu/hardware.py", "gpu/driver/Inputs/cuda.py"]
SCRIPTS += [f"bench/{name}.py" for name in ("artifact", "bench", "timing", "workloads")]
SUITES = ["programs.zip", "aliasing.zip", "primitives.zip"]
MOST_BYTES = 64 << 20
# The suites' own checker calls this in place of hlo-compile, with MODULE -o LIBRARY.
PRECOMPILED = '#!/bin/sh\ncp "$(dirname "$0")/$(sha256sum < "$1" | cut -c1-64).so" "$3"\n'


def compile_module(options: argparse.Namespace, module: bytes, library: Path) -> bool:
    """Returns False if the module is refused by name."""
    command = [options.compiler, "-", "-o", library, "--name=model", f"--gpu={options.gpu}"]
    command += shlex.split(options.flags)
    done = subprocess.run(command, input=module, capture_output=True, check=False)
    if done.returncode != 0 and b"not supported on a GPU" not in done.stderr:
        raise RuntimeError(f"hlo-compile exited {done.returncode}: {done.stderr.decode()}")
    return done.returncode == 0


def pack_suite(options: argparse.Namespace, name: str, folder: Path) -> None:
    with zipfile.ZipFile(options.suites / name) as suite:
        entries = suite.namelist()
        cases = [entry for entry in entries if entry.endswith("/module.pb")][:: options.every]
        modules = {case.partition("/")[0]: suite.read(case) for case in cases}

        def is_compiled(module: bytes) -> bool:
            library = folder / f"{hashlib.sha256(module).hexdigest()}.so"
            return compile_module(options, module, library)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            verdicts = dict(zip(modules, pool.map(is_compiled, modules.values()), strict=True))
        with zipfile.ZipFile(folder / name, "w") as kept:
            for entry in entries:
                if verdicts.get(entry.partition("/")[0]) and not entry.endswith((".hlo", ".mlir")):
                    kept.writestr(entry, suite.read(entry))
    packed = sum(verdicts.values())
    print(f"{name}: {packed} cases, and {len(cases) - packed} that are refused", flush=True)


def pack_suites(options: argparse.Namespace, folder: Path) -> None:
    folder.mkdir()
    for script in options.suites.glob("*.py"):
        shutil.copy(script, folder)
    (folder / "precompiled").write_text(PRECOMPILED)
    (folder / "precompiled").chmod(0o755)
    for name in SUITES:
        pack_suite(options, name, folder)


def pack_workloads(options: argparse.Namespace, folder: Path) -> dict[str, str]:
    """Returns the group of each."""
    sys.path.insert(0, str(TESTS / "bench"))
    bench, workloads = map(importlib.import_module, ["bench", "workloads"])
    groups = {}
    for name, (group, build) in workloads.WORKLOADS.items():
        if options.names and not {name, group} & set(options.names):
            continue
        module = bench.lower(build(), False).compiler_ir("hlo").as_serialized_hlo_module_proto()
        if not compile_module(options, module, folder / f"{name}.so"):
            raise RuntimeError(f"{name} is refused")
        groups[name] = group
        print(name, flush=True)
    if not groups:
        raise RuntimeError(f"no such workload; there are: {' '.join(workloads.WORKLOADS)}")
    return groups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", help="hlo-compile")
    parser.add_argument("output", type=Path, help="a .tar.xz")
    parser.add_argument("names", nargs="*", help="workloads or their groups; by default all")
    parser.add_argument("--gpu", default="sm_80,sm_90")
    parser.add_argument("--flags", default="", help="more hlo-compile flags")
    parser.add_argument("--suites", type=Path, help="the folder of the conformance suites")
    parser.add_argument("--every", type=int, default=5, help="pack every Nth case of those")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "kiln-check")
        folder.mkdir()
        for script in SCRIPTS:
            shutil.copy(TESTS / script, folder)
        try:
            groups = pack_workloads(options, folder)
            if options.suites:
                pack_suites(options, folder / "conformance")
        except RuntimeError as error:
            sys.exit(str(error))
        contents = {
            "flags": f"--gpu={options.gpu} {options.flags}".strip(),
            "jax": importlib.import_module("jax").__version__,
            "workloads": groups,
        }
        (folder / "contents.json").write_text(json.dumps(contents, indent=1))
        with tarfile.open(options.output, "w:xz") as archive:
            archive.add(folder, folder.name)
    size = options.output.stat().st_size
    print(f"{options.output}: {size / 2**20:.1f} MiB")
    if size >= MOST_BYTES:
        sys.exit(f"that is over {MOST_BYTES >> 20} MiB; give fewer GPUs or a larger --every")


if __name__ == "__main__":
    main()
