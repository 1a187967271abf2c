"""Compiles a function as a user does, and compares it with eager."""

import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import kiln


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def compiled(function, dynamic=None, **options):
    return torch.compile(function, backend="kiln", fullgraph=True, dynamic=dynamic, options=options)


def assert_as_eager(function, make_inputs, **options):
    """The results, their strides and the inputs afterwards must all be eager's."""
    runs = []
    for candidate in (compiled(function, **options), function):
        torch.manual_seed(0)
        inputs = make_inputs()
        runs.append((candidate(*inputs), inputs))
    assert_close(*runs, check_stride=True)


def assert_program_as_eager(program, function, inputs, may_refuse=False):
    """For an exported program. Where eager raises, it may give an empty result."""
    try:
        results = [torch.tensor(x) for x in tree_leaves(program(*inputs))]
    except (kiln.Error, ValueError):
        if may_refuse:
            return
        raise
    try:
        with torch.no_grad():
            expected = tree_leaves(function(*inputs))
    except (IndexError, RuntimeError):
        assert any(x.numel() == 0 for x in inputs + results), "eager refuses these sizes"
        return
    shapes = [tuple(x.shape) for x in inputs]
    assert_close(
        results, expected, equal_nan=True, atol=1e-4, rtol=1e-4, msg=lambda m: f"{shapes}: {m}"
    )
