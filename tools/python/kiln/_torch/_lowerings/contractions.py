"""Matrix products and convolutions."""

from collections.abc import Sequence
from dataclasses import replace

from .._hlo import Dims, Value, Window, dot
from .._sizes import Shape, fixed
from .table import Call, lowers, per_dimension, widened


@lowers("mm", "bmm")
def matrix_product(call: Call, a: Value, b: Value) -> Value:
    batch_rank = a.rank - 2
    return dot(call.cast(a), call.cast(b), batch_rank + 1, batch_rank, batch_rank)


def _windows(weight: Value, strides: Dims, padding: Dims, dilations: Dims) -> list[Window]:
    settings = (per_dimension(each, weight.rank - 2) for each in (strides, padding, dilations))
    return list(map(Window, [*map(fixed, weight.shape)][2:], *settings))


def _convolve(
    x: Value,
    kernel: Value,
    shape: Shape,
    windows: Sequence[Window],
    labels: Sequence[Dims],
    **groups: int,
) -> Value:
    """`labels` places batch and feature in `x`, input and output in the kernel, and batch and
    feature in the result. The spatial dimensions come last.
    """
    if 0 in (*x.shape, *kernel.shape, *shape):
        return x.scalar(0).expand(shape)
    window = list(map(Window.fitted, windows, x.shape[2:], shape[2:]))
    dims = [(*pair, range(2, x.rank)) for pair in labels]
    return x.emit("convolution", kernel, window=window, dim_labels=dims, **groups).cropped(shape)


def _forward(
    x: Value, weight: Value, shape: Shape, windows: Sequence[Window], groups: int
) -> Value:
    return _convolve(
        x, weight, shape, windows, [(0, 1), (1, 0), (0, 1)], feature_group_count=groups
    )


def _transposed(
    y: Value, weight: Value, shape: Shape, windows: Sequence[Window], groups: int
) -> Value:
    """The gradient of `_forward` for its input."""
    outputs, inputs, *sizes = weight.shape
    grouped = weight.reshape([groups, outputs // groups, inputs, *sizes])
    swapped = grouped.transpose([1, 0, *range(2, grouped.rank)])
    kernel = swapped.reshape([outputs // groups, groups * inputs, *sizes])
    kernel = kernel.reverse(range(2, kernel.rank))
    windows = [window.transposed() for window in windows]
    return _convolve(y, kernel, shape, windows, [(0, 1)] * 3, feature_group_count=groups)


def _weight_gradient(
    x: Value, y: Value, shape: Shape, windows: Sequence[Window], groups: int
) -> Value:
    """The gradient of `_forward` for its weight, given that of its result, `y`."""
    windows = [
        replace(window, size=fixed(size), stride=window.dilation, dilation=window.stride)
        for window, size in zip(windows, y.shape[2:], strict=True)
    ]
    return _convolve(x, y, shape, windows, [(1, 0), (0, 1), (1, 0)], batch_group_count=groups)


@lowers("convolution")
def convolution(
    call: Call,
    x: Value,
    weight: Value,
    bias: Value | None,
    strides: Dims,
    padding: Dims,
    dilations: Dims,
    transposed: bool,
    _output_padding: Dims,
    groups: int,
) -> Value:
    windows = _windows(weight, strides, padding, dilations)
    convolve = _transposed if transposed else _forward
    y = convolve(call.cast(x), call.cast(weight), call.shape, windows, groups)
    return y if bias is None else y + call.cast(bias).broadcast(y.shape, [1])


@lowers("convolution_backward")
def convolution_backward(
    call: Call,
    gradient: Value,
    x: Value,
    weight: Value,
    _bias_shape: Shape | None,
    strides: Dims,
    padding: Dims,
    dilations: Dims,
    transposed: bool,
    _output_padding: Dims,
    groups: int,
    wanted: Sequence[bool],
) -> list[Value | None]:
    gradient, x, weight = map(widened, (gradient, x, weight))
    windows = _windows(weight, strides, padding, dilations)
    convolve = _forward if transposed else _transposed
    large, small = (gradient, x) if transposed else (x, gradient)
    gradients = [
        convolve(gradient, weight, x.shape, windows, groups),
        _weight_gradient(large, small, weight.shape, windows, groups),
        gradient.reduce("add", [0, *range(2, gradient.rank)]),
    ]
    return [value if keep else None for value, keep in zip(gradients, wanted, strict=True)]
