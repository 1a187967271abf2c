"""The ops that the manual lists, on PyTorch's own samples.

By default a seeded few samples of a seeded few ops run; `-m slow` runs them all.
"""

import random
import re
from pathlib import Path

import pytest
import torch
from opinfo_samples import DTYPES, OPS, check, samples_of

pytestmark = pytest.mark.filterwarnings("ignore")


def listed_ops():
    """Maps each name to whether some of its cases may be refused."""
    page = (Path(__file__).parents[3] / "docs/pytorch-ops.md").read_text()
    listed = {}
    for module, names in re.findall(r"## (\S+)\n\n```text\n(.*?)```", page, re.DOTALL):
        for name in names.split():
            qualified = f"{module}.{name.rstrip('*')}"
            listed[qualified if qualified in OPS else qualified.removeprefix("torch.")] = (
                "*" in name
            )
    return listed


LISTED = listed_ops()
CASES = [
    (name, dtype) for name in LISTED for dtype in DTYPES if OPS[name].supports_dtype(dtype, "cpu")
]

# Their gradients have lowerings of their own.
OWN_GRADIENT = (
    r"conv\dd|transpose[12]d|(\.max|avg)_pool[23]d|replicate|reflect|\.scaled_dot|masked_scatter"
)
DIFFERENTIATED = [name for name in LISTED if re.search(OWN_GRADIENT, name)]


@pytest.mark.parametrize(("name", "dtype"), random.Random(0).sample(CASES, 200), ids=str)
def test_some_samples(name, dtype):
    check(OPS[name], samples_of(OPS[name], dtype, limit=3), may_refuse=LISTED[name])


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_some_gradients(name):
    check(OPS[name], samples_of(OPS[name], torch.float32, limit=3, requires_grad=True))


def check_symbolic(name, requires_grad=False):
    """Most sizes of the samples are 3, 5, 10 or 20, which are short of their bounds."""
    dtype = next(dtype for dtype in DTYPES if OPS[name].supports_dtype(dtype, "cpu"))
    for sample in samples_of(OPS[name], dtype, limit=2, requires_grad=requires_grad):
        check(OPS[name], [sample], may_refuse=LISTED[name], dynamic=True)


@pytest.mark.parametrize("name", random.Random(0).sample(sorted(LISTED), 20))
def test_some_symbolic_samples(name):
    check_symbolic(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", LISTED)
def test_symbolic_samples(name):
    check_symbolic(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_symbolic_gradients(name):
    check_symbolic(name, requires_grad=True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_all_samples(name, dtype):
    samples = samples_of(OPS[name], dtype)
    refused = check(OPS[name], samples, may_refuse=LISTED[name])
    assert not samples or refused < len(samples)


@pytest.mark.slow
@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_more_gradients(name):
    check(OPS[name], samples_of(OPS[name], torch.float32, limit=32, requires_grad=True))
