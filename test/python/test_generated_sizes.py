"""A slice of the programs that test/dynamic/agree.py generates."""

import subprocess
import sys
from pathlib import Path


def test_programs_with_symbols_agree_with_exact_sizes():
    script = Path(__file__).parents[1] / "dynamic" / "agree.py"
    compiler = Path(sys.executable).parent / "hlo-compile"
    command = [sys.executable, script, "--compiler", compiler, "--count=40", "--jobs=1"]
    subprocess.run(command, check=True)
