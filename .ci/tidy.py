"""Runs clang-tidy on C and C++ sources, skipping those that passed before with the same inputs.

A pass is recorded as an empty file named by the hash of clang-tidy's version, its configuration,
the compiler flags and the text of the source with all that it includes. Run it at the root.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

ROOT = Path.cwd()
BUILD = ROOT / "build"
CONFIG = ROOT / ".clang-tidy"


@dataclass(frozen=True)
class Unit:
    """A translation unit."""

    file: Path
    flags: tuple[str, ...]


def built_units() -> dict[Path, Unit]:
    """Maps each source that CMake builds to its unit, which a folder's tests share."""
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        unit = Unit(Path(entry["file"]), tuple(words[1 : words.index("-o")]))
        sources = [entry["file"]]
        if unit.file.parent.name == "Unity":
            sources = re.findall(r'#include "(.*)"', unit.file.read_text())
        units.update({Path(source).resolve(): unit for source in sources})
    return units


def unbuilt_unit(file: Path, system_folders: list[str]) -> Unit:
    """A source that a lit test compiles. It may include a header that the test generated."""
    generated = sorted({header.parent for header in BUILD.glob("test/**/*.h")})
    standard = "-std=gnu11" if file.suffix == ".c" else "-std=c++20"
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'lib'}"]
    includes += [f"-iquote{folder}" for folder in generated]
    system = (f"-isystem{folder}" for folder in system_folders)
    return Unit(file, (standard, "-Wall", "-Wextra", *includes, *system))


def fingerprint(unit: Unit, settings: bytes) -> str:
    # Unlike plain preprocessing, this keeps comments and macros, which checks also read.
    expand = ["clang-22", *unit.flags, "-E", "-frewrite-includes", str(unit.file)]
    text = subprocess.run(expand, capture_output=True, check=False).stdout
    inputs = settings + shlex.join(expand).encode() + text
    return hashlib.sha256(inputs.replace(bytes(ROOT), b"")).hexdigest()


def check(unit: Unit, settings: bytes, passes: Path) -> bool:
    record = passes / fingerprint(unit, settings)
    if record.exists():
        return True
    command = ["clang-tidy-22", "--quiet", f"--config-file={CONFIG}", str(unit.file)]
    run = subprocess.run([*command, "--", *unit.flags], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(run.stdout + run.stderr, flush=True)
        return False
    record.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passes", type=Path, required=True, help="the folder of recorded passes")
    parser.add_argument("sources", type=Path, nargs="+")
    args = parser.parse_args()
    args.passes.mkdir(parents=True, exist_ok=True)

    built = built_units()
    sources = (source.resolve() for source in args.sources)
    pairs = (pair for unit in built.values() for pair in pairwise(unit.flags))
    system = sorted({folder for flag, folder in pairs if flag == "-isystem"})
    units = dict.fromkeys(built.get(source) or unbuilt_unit(source, system) for source in sources)
    settings = subprocess.check_output(["clang-tidy-22", "--version"]) + CONFIG.read_bytes()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(partial(check, settings=settings, passes=args.passes), units))
    print(f"{sum(passed)} of {len(passed)} translation units pass clang-tidy")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
