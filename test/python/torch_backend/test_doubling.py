"""torch.compile of graphs with symbolic sizes."""

import copy
import logging
import subprocess
import sys

import pytest
import torch
import workloads
from against_eager import compiled
from torch import nn
from torch.testing import assert_close


def counts_after(sizes, compilations, function, make_inputs, **options):
    """How many programs there are after each call. Results, strides and inputs must be eager's."""
    fast, counts = compiled(function, **{"dynamic": True} | options), []
    for size in sizes:
        runs = []
        for candidate in (fast, function):
            torch.manual_seed(0)
            inputs = make_inputs(size)
            runs.append((candidate(*inputs), inputs))
        assert_close(*runs, check_stride=True)
        counts.append(len(compilations))
    return counts


def rows(count):
    return [torch.randn(count, 6)]


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_one_program_for_each_doubling(compilations, freeze):
    model = nn.Sequential(nn.Linear(6, 8), nn.Softmax(0))
    counts = counts_after([5, 7, 8, 9, 16, 3, 17, 12], compilations, model, rows, freeze=freeze)
    assert counts == [1, 1, 1, 2, 2, 2, 3, 3]


def test_sizes_become_symbols_once_they_change(compilations):
    counts = counts_after([9, 10, 11, 16, 9], compilations, lambda x: x.sum(0), rows, dynamic=None)
    assert counts == [1, 2, 2, 2, 2]


def test_a_far_larger_program_is_not_used(compilations):
    assert counts_after([1000, 20, 3], compilations, lambda x: x.exp(), rows) == [1, 1, 2]


LAYOUTS = {
    "transposed": lambda n: torch.randn(5, 3, n).permute(2, 0, 1),
    "offset": lambda n: torch.randn(2 * n, 5, 3)[n:],
    "gaps": lambda n: torch.randn(n, n + 7, 6)[:, 2:7, ::2],
    "expanded": lambda n: torch.randn(n, 1, 3).expand(n, 5, 3),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_views(compilations, layout):
    def function(x):
        y = x.sin()
        return y, y[1:].mT, x[-1], x.sum(1, keepdim=True).expand_as(x)

    assert (
        counts_after([9, 12, 11], compilations, function, lambda n: [LAYOUTS[layout](n)])[-1] == 1
    )


@pytest.mark.parametrize("layout", ["transposed", "gaps"])
def test_a_mutated_input(compilations, layout):
    def update(x):
        before = x.sum(0)
        return before, x.mul_(2)

    assert counts_after([9, 12, 11], compilations, update, lambda n: [LAYOUTS[layout](n)])[-1] == 1


def test_a_cache_keeps_its_size_and_stays_in_place(compilations):
    def step(cache, new, start):
        cache[start : start + len(new)] = new
        return cache[: start + len(new)].mean(0)

    def inputs(sizes):
        return torch.randn(sizes[0], 6), torch.randn(sizes[1], 6), sizes[2]

    sizes = [(30, 3, 9), (30, 4, 12), (30, 3, 10), (31, 3, 9)]
    assert counts_after(sizes, compilations, step, inputs) == [1, 1, 1, 2]


def test_numbers_in_and_out(compilations):
    def function(x, n):
        return x * n / len(x) ** 0.5, len(x) + n, len(x) / 4

    sizes = [(9, 4), (12, 1000), (10, 70000)]
    assert counts_after(sizes, compilations, function, lambda s: [*rows(s[0]), s[1]])[-1] == 1


def test_a_decoder_whose_cache_grows(compilations):
    def step(keys, new):
        keys = torch.cat([keys, new], 2)
        return nn.functional.scaled_dot_product_attention(new, keys, keys), keys

    def inputs(length):
        return torch.randn(1, 2, length, 8), torch.randn(1, 2, 1, 8)

    assert counts_after(range(9, 40), compilations, step, inputs)[-1] == 3


def test_training(compilations):
    model = workloads.Transformer(vocabulary=50, width=16, layers=1, longest=40)
    fast = compiled(model, dynamic=True)
    for shape in (3, 20), (4, 32), (2, 7), (3, 19):
        tokens = torch.randint(50, shape)
        results = [candidate(tokens) for candidate in (fast, model)]
        assert_close(*results)
        assert_close(*(torch.autograd.grad(x.square().mean(), model.parameters()) for x in results))
    assert len(compilations) == 2


def test_a_size_that_an_op_needs_as_a_number_is_fixed(compilations, caplog):
    model = nn.Sequential(nn.Conv1d(2, 3, 3, 2), nn.BatchNorm1d(3))
    twin, fast = copy.deepcopy(model), compiled(model, dynamic=True)
    with caplog.at_level(logging.INFO, "kiln"):
        for batch, length in (5, 20), (7, 20), (5, 23), (6, 30):
            x = torch.randn(batch, 2, length)
            results = fast(x), twin(x)
            assert_close(*results)
            weights = model[0].weight, twin[0].weight
            gradients = map(torch.autograd.grad, (y.sin().sum() for y in results), weights)
            assert_close(*gradients, atol=1e-4, rtol=1e-4)
    assert_close(model.state_dict(), twin.state_dict())
    assert caplog.text.count("Kiln cannot compile aten.convolution_backward") == 1
    assert len(compilations) == 1 + 3


def test_a_size_from_arithmetic_on_floats_is_fixed(compilations):
    def function(x):
        return nn.functional.interpolate(x, scale_factor=1.7, mode="linear")

    sizes = [(5, 10), (7, 10), (6, 13)]
    counts = counts_after(sizes, compilations, function, lambda s: [torch.randn(s[0], 2, s[1])])
    assert counts == [1, 1, 2]


def test_a_graph_that_fails_at_its_bounds_is_compiled_for_each_size(compilations, caplog):
    with caplog.at_level(logging.INFO, "kiln"):
        counts = counts_after(
            [257, 258], compilations, lambda x: (x @ x.T).softmax(0) @ x, rows, memory_limit=900_000
        )
    assert counts == [1, 2] and caplog.text.count("compiling for each set of sizes") == 1


def test_sizes_that_depend_on_the_data_double_too(compilations):
    def inputs(count):
        return [torch.where(torch.arange(40) < count, torch.rand(40) + 1, -1)]

    with pytest.warns(UserWarning, match="eager mode"):
        counts = counts_after(
            [9, 13, 0, 16], compilations, lambda x: x[x > 0].log().sum(), inputs, fallback=True
        )
    assert counts[0] == counts[-1]


def test_a_second_process_compiles_nothing(tmp_path):
    script = f"""if True:
        import torch
        torch.manual_seed(0)
        model = torch.nn.Linear(6, 4)
        fast = torch.compile(model, backend="kiln", dynamic=True, options={{"cache": "{tmp_path}"}})
        for rows in map(int, input().split()):
            x = torch.randn(rows, 6)
            torch.testing.assert_close(fast(x), model(x))
            fast(x).sum().backward()
    """
    entries = []
    for sizes in "5 9", "7 16":
        subprocess.run([sys.executable, "-c", script], input=sizes, text=True, check=True)
        entries.append({path: path.stat().st_mtime_ns for path in tmp_path.iterdir()})
    assert entries[0] == entries[1] and len(entries[0]) == 4
