"""Ctrl-C during a call."""

import subprocess
import sys
from pathlib import Path

import pytest


# The narrow loop is compiled as one region, and the wide one has a kernel for each trip.
@pytest.mark.parametrize(
    "case", ["loop 1", "loop 1000000", "waiting_for_another_thread", "own_handler"]
)
def test_interrupting(case):
    script = Path(__file__).with_name("interrupting.py")
    assert subprocess.run([sys.executable, script, *case.split()], timeout=120).returncode == 0
