"""The models of docs/examples."""

import importlib
import runpy
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "docs/examples"


def transformers():
    """Import this folder's modules first: it leaves the path, or `transformers` would take
    kernels.py for a package of that name.
    """
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != HERE]
    return importlib.import_module("transformers")


def example(script, name):
    transformers()
    sys.path.append(str((EXAMPLES / script).parent))
    return runpy.run_path(str(EXAMPLES / script))[name]
