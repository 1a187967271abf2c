"""The builder that the front ends use."""

import gc

import numpy as np
import pytest

import kiln
from kiln._native import Builder, Size


def run(builder, root, *arguments):
    return kiln.compile(builder.finish(root, {}, False))(*arguments)


def adder(builder):
    callee = builder.callee()
    return callee.make("add", [callee.parameter(("f32", []), "") for _ in "ab"], [], [])


@pytest.fixture
def b():
    return Builder("test")


@pytest.fixture
def x(b):
    return b.parameter(("f32", [2, 3]), "x")


def test_infers_shapes_from_typed_attributes(b, x):
    zero = b.constant("f32", np.zeros((), np.float32))
    padded = b.make("pad", [x, zero], [], [], padding=[(0, 0, 0), (1, 0, 1)])
    part = b.make("slice", [padded], [], [], slice=([1, 0], [2, 6], [1, 1]))
    window = [(1, 1, 0, 0, 1, 1), (3, 3, 0, 0, 1, 1)]
    sums = b.make("reduce-window", [part, zero], [], [adder(b)], window=window)
    assert [(op.type, op.dims) for op in (padded, sums)] == [("f32", (2, 6)), ("f32", (1, 2))]
    assert run(b, sums, np.float32([[1, 2, 3], [4, 5, 6]])).tolist() == [[4, 11]]


def test_constants_keep_their_bits(b):
    bits = np.uint32([0xFFC00123, 0x80000000, 1])
    constant = b.constant("f32", bits)
    expected = bits.tobytes()
    bits[:] = 0
    assert run(b, constant).tobytes() == expected


def test_labels_and_aliases_reach_the_program(b, x):
    y = b.parameter(("f32", [2, 3]), 'a "label"\n')
    program = kiln.compile(b.finish(b.make("tuple", [x, y], [], []), {1: 1}, False))
    assert [argument.name for argument in program.arguments] == ["x", 'a "label"\n']
    assert [result.alias for result in program.results] == [None, 1]


def foreign():
    return Builder("other").parameter(("f32", []), "")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda b, x: b.make("add", [x], [], []), "add takes 2 operands but has 1"),
        (lambda b, x: b.make("negate", [foreign()], [], []), "negate: .* another computation"),
        (lambda b, x: b.make("call", [], [], [foreign()]), "call: .* another module"),
        (lambda b, x: b.make("reshape", [x], [], []), "reshape cannot be inferred"),
        (lambda b, x: b.make("reshape", [x], [("f32", [5])], []), "reshape: .* differ"),
        (lambda b, x: b.make("plus", [x, x], [], []), "cannot make the op plus"),
        (lambda b, x: b.make("parameter", [], [("f32", [])], []), "cannot make the op parameter"),
        (lambda b, x: b.make("negate", [x], [], [], k=1), "negate: k is not an attribute"),
        (lambda b, x: b.make("topk", [x], [], [], k="1"), "topk: k cannot be '1'"),
        (lambda b, x: b.make("topk", [x], [], [], k=2**64), "topk: k cannot be"),
        (lambda b, x: b.make("compare", [x, x], [], [], direction="<"), "compare: direction"),
        (lambda b, x: b.make("slice", [x], [], [], slice=([0], [1])), "slice: slice cannot be"),
        (lambda b, x: b.parameter(("f33", []), ""), "unknown element type f33"),
        (lambda b, x: b.parameter(("f32", [-1]), "x"), "parameter: .* negative size"),
        (lambda b, x: b.constant("f64", np.float32([1])), "constant: .* size of f64"),
        (lambda b, x: b.constant("token", np.uint8([1])), "constant: .* size of token"),
        (lambda b, x: b.finish(foreign(), {}, False), "finish: .* another computation"),
        (lambda b, x: b.make("get-tuple-element", [x], [], [], index=0), "get-tuple-element"),
        (lambda b, x: b.slice(x, [0, 0], [2, 4], [1, 1]), "sizes do not fit"),
        (lambda b, x: b.require(-1), "sizes do not fit"),
    ],
)
def test_misuse_raises_at_once_and_leaves_no_trace(b, x, misuse, message):
    with pytest.raises(kiln.Error, match=message):
        misuse(b, x)
    assert run(b, x, np.ones((2, 3), np.float32)).sum() == 6


def test_finishing_ends_the_module_even_if_it_fails(b, x):
    with pytest.raises(kiln.Error, match="there is no parameter 7"):
        b.finish(x, {0: 7}, False)
    with pytest.raises(kiln.Error, match="the module is finished"):
        b.make("negate", [x], [], [])


def test_a_size_is_no_number_and_decides_only_what_its_range_does():
    n = Size.symbol("n", 0, 8)
    assert (2 * n + 1) // 2 == n != 8 and n - n == 0 and 0 <= n < 9
    for question in bool, lambda n: n < 8, lambda n: max(n, 1), lambda n: 6 // (n - 1):
        with pytest.raises(NotImplementedError, match="must know whether"):
            question(n)
    for use in int, float, range, lambda n: n * 0.5:
        with pytest.raises(TypeError):
            use(n)


def test_a_product_of_sizes_has_the_product_of_their_bounds():
    b, h, w = (Size.symbol(name, 0, 8) for name in "bhw")
    assert (b * (h // 2 - 1)).most == 8 * 3 and (b * (h - 2) * (w - 1)).most == 8 * 6 * 7


def test_none_is_no_op(b, x):
    for operands, callees in ([None], []), ([x], [None]):
        with pytest.raises((TypeError, kiln.Error)):
            b.make("call", operands, [], callees)


def test_a_computation_cannot_call_itself(b, x):
    with pytest.raises(kiln.Error, match="cycle of calls"):
        b.finish(b.make("call", [x], [], [x]), {}, False)


def test_an_op_outlives_its_builder_and_changes_to_the_finished_module():
    b = Builder("test")
    x, root = b.parameter(("s8", [2]), ""), adder(b)
    b.finish(x, {}, False).freeze(0, b"ab")
    del b
    gc.collect()
    assert (x.type, x.dims, root.type, root.dims) == ("s8", (2,), "f32", ())
