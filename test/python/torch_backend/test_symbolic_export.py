"""kiln.export of programs with dynamic_shapes."""

import pytest
import torch
import workloads
from against_eager import assert_program_as_eager
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

import kiln


class Pair(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


@pytest.fixture
def build(tmp_path):
    def export(*arguments, **options):
        kiln.export(*arguments, path=tmp_path / "model.pb", **options)
        return kiln.compile(tmp_path / "model.pb")

    return export


def test_symbols_have_their_names_and_ranges(build):
    model, batch, length = Pair(torch.add), Dim("batch", max=8), Dim("length", min=2, max=20)
    shapes = {"x": (batch, length), "y": (length,)}
    program = build(model, torch.ones(3, 5), torch.ones(5), dynamic_shapes=shapes)
    assert program.bounds == {"batch": 8, "length": 20}
    assert [(x.name, x.symbolic_shape) for x in program.arguments] == [
        ("x", ("batch", "length")),
        ("y", ("length",)),
    ]
    for b, s in (8, 20), (3, 7), (1, 2), (0, 4):
        assert_program_as_eager(program, model, [torch.randn(b, s), torch.randn(s)])
    for x, y, cause in (
        ((9, 4), 4, "batch is 9"),
        ((2, 1), 1, "length is 1"),
        ((2, 3), 4, "must be"),
    ):
        with pytest.raises(ValueError, match=cause):
            program(torch.ones(x), torch.ones(y))


def test_bounds_and_sizes(build):
    shapes = {"x": (Dim("batch"), Dim("length", max=20)), "y": (Dim.DYNAMIC,)}
    model = Pair(lambda x, y: x * y.sum())
    exported = torch.export.export(model, (torch.ones(3, 5), torch.ones(2)), dynamic_shapes=shapes)
    program = build(exported, bounds={"length": 10, "y_0": 4}, sizes={"batch": 1})
    assert program.bounds == {"length": 10, "y_0": 4}
    assert_program_as_eager(program, model, [torch.randn(1, 7), torch.randn(1)])
    fixed = build(exported, sizes={"batch": 2, "length": 3, "y_0": 0})
    assert [x.shape for x in fixed.arguments] == [(2, 3), (0,)] and not fixed.bounds
    for options, cause in (
        ({"bounds": {"y_0": 4}}, "the symbol batch has no bound"),
        ({"bounds": {"batch": 4}}, "the symbol y_0 has no bound"),
        ({"bounds": {"bach": 4}}, "no symbol bach; its symbols are batch, length, y_0"),
        ({"bounds": {"batch": 4, "y_0": 4, "length": 21}}, "length cannot be 21"),
    ):
        with pytest.raises(kiln.Error, match=cause):
            build(exported, **options)


def test_derived_dimensions(build):
    half, model = Dim("half", max=6), Pair(lambda x, y: x + y[1:])
    shapes = (2 * half,), (2 * half + 1,)
    program = build(model, torch.ones(6), torch.ones(7), dynamic_shapes=shapes)
    assert program.bounds == {"half": 6}
    for n in 6, 4, 1:
        assert_program_as_eager(program, model, [torch.randn(2 * n), torch.randn(2 * n + 1)])
    with pytest.raises(ValueError, match="2\\*half"):
        program(torch.ones(5), torch.ones(6))


@pytest.mark.parametrize("route", ["direct", "strict", "saved"])
def test_a_branch_that_was_traced_is_a_condition(build, tmp_path, route):
    model = Pair(lambda x, y: x + 1 if x.shape[0] % 3 == 0 and x.shape[0] > y.shape[0] else -x)
    exported = torch.export.export(
        model,
        (torch.ones(6), torch.ones(2)),
        dynamic_shapes=[(Dim.AUTO,), (Dim.AUTO,)],
        strict=route == "strict",
    )
    if route == "saved":
        torch.export.save(exported, tmp_path / "model.pt2")
        exported = torch.export.load(tmp_path / "model.pt2")
    program = build(exported, bounds={"x_0": 16, "y_0": 16})
    assert_program_as_eager(program, model, [torch.randn(9), torch.ones(4)])
    for x, y in (8, 4), (9, 9):
        with pytest.raises(ValueError, match="fail the condition"):
            program(torch.ones(x), torch.ones(y))
    with pytest.raises(kiln.Error, match="no size within the bounds passes the program's guards"):
        build(exported, sizes={"x_0": 7, "y_0": 2})


def test_a_model_that_takes_any_keywords(build):
    class Keywords(nn.Module):
        def forward(self, **inputs):
            return inputs["x"] + inputs["y"]

    inputs = {"x": torch.ones(3), "y": torch.ones(3)}
    shapes = dict.fromkeys(inputs, (Dim("n", max=8),))
    program = build(torch.export.export(Keywords(), (), inputs, dynamic_shapes=shapes))
    assert program(torch.ones(2), torch.ones(2)).tolist() == [2, 2]


def test_an_integer_input_is_a_symbol(build):
    shapes = {"x": None, "y": Dim.DYNAMIC}
    model = Pair(lambda x, y: torch.arange(y) * x + y)
    program = build(model, torch.ones(()), 5, dynamic_shapes=shapes, bounds={"y": 9})
    assert program.bounds == {"y": 9} and program.results[0].symbolic_shape == ("y",)


def test_a_mutated_input_keeps_the_strides_of_its_bounds(build):
    def step(cache, row):
        cache[:, -1] = row
        return cache.sum(1)

    model, length = Pair(step), Dim("length", max=10)
    program = build(model, torch.ones(2, 5), torch.ones(2), dynamic_shapes=[{1: length}, None])
    assert program.results[1].alias == 0
    cache, row = torch.randn(2, 7), torch.randn(2)
    results = program(cache.clone(), row)
    assert_close(list(map(torch.tensor, results)), [step(cache, row), cache])


def test_an_index_is_checked_against_the_size_of_the_call(build):
    shapes = (Dim("rows", max=8),), (Dim("count", max=8),)
    program = build(Pair(lambda x, y: x[y]), torch.ones(4), torch.arange(3), dynamic_shapes=shapes)
    assert program(torch.arange(3.0), torch.tensor([-1, 0])).tolist() == [2, 0]
    assert program(torch.ones(0), torch.arange(0)).size == 0
    with pytest.raises(kiln.Error, match="index 3 is out of bounds for a dimension of size 3 in"):
        program(torch.ones(3), torch.tensor([3]))


def test_random_numbers_do_not_depend_on_the_bounds(build):
    x, shapes = torch.ones(3, 50), [(Dim("rows"), Dim("columns"))]
    exported = torch.export.export(nn.Dropout(), (x,), dynamic_shapes=shapes)
    fixed = build(exported, sizes={"rows": 3, "columns": 50})(x, 7)
    assert (build(exported, bounds={"rows": 5, "columns": 99})(x, 7) == fixed).all()


def test_an_op_that_needs_a_number_is_named(build):
    model, shapes = Pair(torch.conv1d), [None, {2: Dim.DYNAMIC(max=5)}]
    with pytest.raises(kiln.Error, match="aten.convolution.default with y_2 in place of a number"):
        build(model, torch.ones(1, 2, 9), torch.ones(2, 2, 3), dynamic_shapes=shapes)


def test_a_transformer_takes_any_batch_and_length(build):
    model = workloads.Transformer(vocabulary=50, width=16, layers=2, longest=40).eval()
    shapes = [(Dim("batch", max=4), Dim("length", max=40))]
    exported = torch.export.export(model, (torch.randint(50, (2, 9)),), dynamic_shapes=shapes)
    program = build(exported)
    for shape in (4, 40), (3, 17), (1, 1), (2, 5):
        assert_program_as_eager(program, model, [torch.randint(50, shape)])


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_network_takes_any_batch_and_image(build, layout):
    layers = nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.MaxPool2d(3, 2, 1), nn.Conv2d(4, 4, 3)
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)).eval()
    shapes = [(Dim("batch", max=4), None, Dim.DYNAMIC(max=40), Dim.DYNAMIC(max=40))]
    program = build(model, torch.ones(2, 3, 24, 28).to(memory_format=layout), dynamic_shapes=shapes)
    for batch, height, width in (4, 40, 40), (1, 17, 30), (3, 39, 18):
        assert_program_as_eager(program, model, [torch.randn(batch, 3, height, width)])
