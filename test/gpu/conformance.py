#!/usr/bin/env python3
"""Usage: conformance.py BUILD_FOLDER CONFORMANCE_FOLDER [SUITE...]

Runs conformance suites on the stand-in driver. It passes if each case either passes or is refused
by name when compiling, with at most a tenth of a suite refused, and the stand-in has no complaint.
"""

import collections
import os
import re
import subprocess
import sys
from pathlib import Path

# Every how many cases one is run.
SUITES = {"programs.zip": 1, "aliasing.zip": 1, "primitives.zip": 5}
# LLVM picks other instructions for sm_90, mostly for single ops.
ARCHITECTURES = {"primitives.zip": "90"}
MOST_REFUSED = 0.1
REFUSAL = re.compile(
    r"FAIL \S+ hlo-compile exited 1: error: \S+ %\S+ in \S+: (.*(?:not supported|a GPU).*)"
)
SUMMARY = re.compile(r"(\d+) passed, (\d+) failed")


def conforms(build: Path, folder: Path, suite: str) -> bool:
    architecture = ARCHITECTURES.get(suite, "80")
    command = [sys.executable, folder / "check.py", suite, f"--every={SUITES.get(suite, 1)}"]
    command += [f"--compiler={build}/bin/hlo-compile", f"--flags=--gpu=sm_{architecture}"]
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(build / "test/gpu/driver"),
        "KILN_STAND_IN_ARCHITECTURE": architecture,
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    summary = SUMMARY.search(done.stdout)
    if summary is None:
        sys.exit(f"{suite}: the checker did not finish:\n{done.stdout}{done.stderr}")

    failures = [line for line in done.stdout.splitlines() if line.startswith("FAIL ")]
    reasons = collections.Counter(found[1] for found in map(REFUSAL.match, failures) if found)
    faults = [line for line in failures if not REFUSAL.match(line)]
    faults += [line for line in done.stderr.splitlines() if line.startswith("stand-in driver:")]
    passed, refused = int(summary[1]), reasons.total()
    failed = int(summary[2]) - refused
    print(f"{suite}: {passed} passed, {refused} refused, {failed} failed")
    for reason, count in reasons.most_common():
        print(f"  {count} refused: {reason}")
    for fault in faults:
        print(f"  {fault}")
    return not faults and passed > 0 and refused <= MOST_REFUSED * (passed + refused)


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    build, folder = (Path(path).resolve() for path in sys.argv[1:3])
    results = [conforms(build, folder, suite) for suite in sys.argv[3:] or SUITES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
