"""The models of docs/examples."""

import runpy
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def example(script, name):
    """Import this folder's modules first: it leaves the path, or `transformers` would take
    kernels.py for a package of that name.
    """
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != HERE]
    return runpy.run_path(str(HERE.parents[1] / "docs/examples" / script))[name]
