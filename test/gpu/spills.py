#!/usr/bin/env python3
"""Usage: spills.py HLO_COMPILE [MODULE...]

Checks that ptxas, from PATH, assembles each module's kernels for sm_80 and sm_90 without spilling
registers. With no module it takes the 22 workloads of bench.py, and then needs jax.
"""

import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ARCHITECTURES = ["sm_80", "sm_90"]
REPORT = re.compile(
    r"Function properties for (\S+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, "
    r"(\d+) bytes spill loads\s.*?Used (\d+) registers"
)


def workloads(folder: Path) -> Iterator[Path]:
    """One at a time, since they hold their weights."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "bench"))
    bench = importlib.import_module("bench")
    for name, (group, _) in bench.all_workloads().items():
        if group != "more":
            with tempfile.TemporaryDirectory(dir=folder) as each:
                bench.export(name, Path(each))
                yield Path(each, f"{name}.pb")


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return done


def assemble(compiler: str, module: Path, architecture: str, folder: Path) -> tuple[bool, str]:
    """Returns whether all is well, and a line about it."""
    file, log = folder / f"{architecture}.ptx", ""
    try:
        text = run(compiler, module, f"--gpu={architecture}", "--emit=asm").stdout
        for image in re.split(r"(?m)^(?=\.version )", text)[1:]:
            file.write_text(image)
            log += run("ptxas", "-v", f"-arch={architecture}", file, "-o", f"{file}.cubin").stderr
    except RuntimeError as error:
        return False, str(error)
    kernels = [(name, *map(int, numbers)) for name, *numbers in REPORT.findall(log)]
    if not kernels or len(kernels) != text.count(".entry "):
        return False, "ptxas did not report on every kernel"
    spilling = [
        f"{name} ({stores} bytes)" for name, _, stores, loads, _ in kernels if stores + loads
    ]
    return not spilling, (
        f"{len(kernels)} kernels, at most {max(k[4] for k in kernels)} registers and "
        f"{max(k[1] for k in kernels)} bytes of stack, spills: {', '.join(spilling) or 'none'}"
    )


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    compiler, failed = sys.argv[1], False
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        folder = Path(temporary)
        for module in [Path(path) for path in sys.argv[2:]] or workloads(folder):
            jobs = {a: pool.submit(assemble, compiler, module, a, folder) for a in ARCHITECTURES}
            for architecture, job in jobs.items():
                is_well, line = job.result()
                failed |= not is_well
                print(f"{module.stem}, {architecture}: {line}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
