"""Usage: check_aarch64.py HLO_COMPILE CONFORMANCE_FOLDER EVERY

Runs every Nth conformance case that needs no LAPACK on AArch64, under qemu-user.
"""

import importlib
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
COMPILER, SUITES, EVERY = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
sys.path.insert(0, str(SUITES))
check = importlib.import_module("check")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode != 0:
        raise check.Mismatch(f"{command[0]} exited {done.returncode}: {done.stderr[:300]}")


def failure(archive, name, host):
    meta, inputs, expected = check.load(archive, name)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "module").write_bytes(archive.read(f"{name}/module.pb"))
        for i, array in enumerate(inputs):
            array.tofile(folder / f"in{i}.bin")
        try:
            run(COMPILER, folder / "module", "-o", folder / "model.o", "--target=aarch64-linux-gnu")
            run("aarch64-linux-gnu-gcc", host, folder / "model.o", "-lm", "-o", folder / "main")
            run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", folder / "main", folder)
            got = [
                np.fromfile(folder / f"got{i}.bin", want.dtype).reshape(want.shape)
                for i, want in enumerate(expected)
            ]
            check.compare(got, expected, meta["outputs"], "aarch64")
        except check.Mismatch as error:
            return f"FAIL {name}: {error}"
    return None


NEEDS_LIBRARY = re.compile(rb"lapack_.(geqp3|geev|gees|gehrd|sytrd|hetrd)")
cases = []
for suite in sorted(SUITES.glob("*.zip")):
    archive = zipfile.ZipFile(suite)
    for name in check.case_names(suite, "module.pb"):
        if not NEEDS_LIBRARY.search(archive.read(f"{name}/module.pb")):
            cases.append((archive, name))
cases = cases[::EVERY]

with tempfile.NamedTemporaryFile(suffix=".o") as host, ThreadPoolExecutor(2) as pool:
    sources = [ROOT / "test/cross/driver.c", *ROOT.glob("lib/runtime/*.c")]
    flags = ["-r", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/lib"]
    run("aarch64-linux-gnu-gcc", *flags, *sources, "-o", host.name)
    failures = [f for f in pool.map(lambda case: failure(*case, host.name), cases) if f]
print(*failures, f"{len(cases) - len(failures)} passed, {len(failures)} failed", sep="\n")
sys.exit(1 if failures or not cases else 0)
