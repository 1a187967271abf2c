"""Kiln takes the indices and the parameters of distributions that eager takes, and no others."""

import math

import pytest
import torch
from against_eager import Model, compiled
from torch.nn import functional
from torch.testing import assert_close

import kiln

SIZE = 4


def one_window(pool, rank):
    """Puts one element back into a window of SIZE."""
    ones = [1] * (rank + 2)
    return lambda x, i: pool(x[1, 1].view(ones), i.view(ones), [1] * (rank - 1) + [SIZE])


# Each takes a square matrix and one index.
INDEXED = {
    "getitem": lambda x, i: x[:, i],
    "index_select": lambda x, i: x.index_select(1, i),
    "gather": lambda x, i: x.gather(1, i[None]),
    "take": lambda x, i: x[1].take(i),
    "take_along_dim": lambda x, i: x.take_along_dim(i[None], 1),
    "take_along_no_dim": lambda x, i: x[1].take_along_dim(i),
    "embedding": lambda x, i: functional.embedding(i, x),
    "index_put": lambda x, i: x.index_put([i], x[1]),
    "index_put_accumulate": lambda x, i: x.index_put([i], x[1], accumulate=True),
    "put": lambda x, i: x[0].put(i, x[1, :1]),
    "index_add": lambda x, i: x.index_add(1, i, x[:, :1], alpha=2),
    "index_add_": lambda x, i: x.clone().index_add_(0, i, x[:1]),
    "index_add_vector": lambda x, i: x[0].index_add(0, i[0], x[1, :1]),
    "index_copy": lambda x, i: x.index_copy(-1, i, x[:, :1]),
    "index_copy_": lambda x, i: x.clone().index_copy_(0, i, x[:1]),
    "index_copy_out": lambda x, i: torch.index_copy(x, 0, i, x[:1], out=torch.empty_like(x)),
    "index_fill": lambda x, i: x.index_fill(1, i, 7),
    "index_fill_": lambda x, i: x.clone().index_fill_(0, i, x[1, 1]),
    "index_reduce": lambda x, i: x.index_reduce(0, i, x[:1], "prod"),
    "scatter": lambda x, i: x.scatter(1, i[None], x[1:]),
    "scatter_number": lambda x, i: x.scatter(1, i[None], 7),
    "scatter_add": lambda x, i: x.scatter_add(1, i[None], x),
    "scatter_reduce": lambda x, i: x.scatter_reduce(1, i[None], x, "mean"),
    "one_hot": lambda x, i: functional.one_hot(i, SIZE),
    "nll_loss": lambda x, i: functional.nll_loss(x[:1], i),
    "nll_loss_ignoring": lambda x, i: functional.nll_loss(x[:1], i, x[1], None, -1, None, "sum"),
    "nll_loss_2d": lambda x, i: functional.nll_loss(x[0].view(1, -1, 1, 1), i.view(1, 1, 1)),
    "cross_entropy": lambda x, i: functional.cross_entropy(x[:1], i, x[1], label_smoothing=0.1),
    "multi_margin_loss": lambda x, i: functional.multi_margin_loss(x[:1], i),
    "multilabel_margin_loss": lambda x, i: functional.multilabel_margin_loss(x[0], i.repeat(SIZE)),
    "max_unpool1d": one_window(functional.max_unpool1d, 1),
    "max_unpool2d": one_window(functional.max_unpool2d, 2),
    "max_unpool3d": one_window(functional.max_unpool3d, 3),
    "searchsorted": lambda x, i: torch.searchsorted(
        x[0, :1].expand(SIZE), x[0, 0], sorter=i.repeat(SIZE)
    ),
}

# Each takes a parameter of its distribution.
DRAWN = {
    "bernoulli": torch.bernoulli,
    "bernoulli_": lambda p: torch.empty(3).bernoulli_(p),
    "normal": lambda deviation: torch.normal(torch.zeros(1), deviation),
    "normal_about_a_number": lambda deviation: torch.normal(0.0, deviation),
    "binary_cross_entropy": lambda p: functional.binary_cross_entropy(p, torch.ones(1)),
    "binary_cross_entropy_target": lambda p: functional.binary_cross_entropy(torch.ones(1) / 2, p),
}

DRAWN_FROM_BAD_NUMBERS = {
    "bernoulli": lambda x: torch.bernoulli(x, 1.5),
    "bernoulli_": lambda x: x.clone().bernoulli_(-0.5),
    "dropout": lambda x: torch.native_dropout(x, 1.5, True)[0],
    "exponential_": lambda x: x.clone().exponential_(-1),
    "normal": lambda x: torch.normal(x, -1),
    "normal_": lambda x: x.clone().normal_(0, -1),
    "randint": lambda x: x + torch.randint(2, 2, [1]),
    "randint_like": lambda x: torch.randint_like(x, 0),
    "uniform_": lambda x: x.clone().uniform_(2, 1),
    "uniform_without_end": lambda x: x.clone().uniform_(0, math.inf),
}


@pytest.fixture(params=["compile", "export"])
def build(request, tmp_path):
    def export(function, *examples):
        kiln.export(Model(function), *examples, path=tmp_path / "model.so")
        program = kiln.load(tmp_path / "model.so")
        seed = [torch.tensor(0)] * (len(program.arguments) - len(examples))
        return lambda *inputs: torch.tensor(program(*inputs, *seed))

    return export if request.param == "export" else lambda function, *_: compiled(function)


def outcome(function, *inputs):
    """None if the call is refused."""
    try:
        return function(*inputs)
    except (IndexError, RuntimeError, kiln.Error):
        return None


@pytest.mark.parametrize("op", INDEXED)
def test_indices(build, op):
    function, x = INDEXED[op], torch.rand(SIZE, SIZE)
    fast = build(function, x, torch.tensor([0]))
    assert_close(fast(x, torch.tensor([0])), function(x, torch.tensor([0])))
    ours, eager = (
        {i: outcome(f, x, torch.tensor([i])) for i in (-SIZE - 1, -SIZE, -1, SIZE - 1, SIZE)}
        for f in (fast, function)
    )
    assert_close(ours, eager)


@pytest.mark.parametrize("op", DRAWN)
def test_parameters_of_distributions(build, op):
    fast = build(DRAWN[op], torch.tensor([0.5]))
    numbers = -math.inf, -0.5, -0.0, 0.5, 1.0, 1.5, math.inf, math.nan
    ours, eager = (
        [p for p in numbers if outcome(f, torch.tensor([p])) is not None] for f in (fast, DRAWN[op])
    )
    assert ours == eager


@pytest.mark.parametrize("op", DRAWN_FROM_BAD_NUMBERS)
def test_numbers_that_no_distribution_has(build, op):
    function, x = DRAWN_FROM_BAD_NUMBERS[op], torch.ones(1)
    assert outcome(function, x) is None
    with pytest.raises(RuntimeError, match="expects"):
        build(function, x)(x)


def test_a_negative_position_leaves_the_cache(tmp_path):
    inputs = torch.zeros(SIZE), torch.tensor([-1]), torch.ones(1)
    write = Model(lambda cache, position, row: cache.index_copy_(0, position, row).sum())
    kiln.export(write, inputs[0].clone(), torch.tensor([0]), inputs[2], path=tmp_path / "model.so")
    with pytest.raises(kiln.Error, match="index -1 is out of bounds .* in aten.index_copy"):
        kiln.load(tmp_path / "model.so")(*inputs, out=[None, inputs[0]])
    with pytest.raises(IndexError, match="index -1 is out of bounds"):
        compiled(write)(*inputs)
    assert not inputs[0].any()


def test_an_unpooled_element_stays_in_its_channel():
    unpool = compiled(lambda x, i: functional.max_unpool2d(x, i, 2))
    with pytest.raises(IndexError, match="index 4 is out of bounds for a dimension of size 4"):
        unpool(torch.ones(2, 1, 1), torch.tensor([4, 0]).view(2, 1, 1))
