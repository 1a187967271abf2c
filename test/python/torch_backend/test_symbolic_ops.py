"""Each lowering with symbolic sizes: one program from torch.export, against eager at many sizes."""

import itertools

import pytest
import torch
from against_eager import Model, assert_program_as_eager
from torch.export import Dim
from torch.nn import functional as f

import kiln

pytestmark = pytest.mark.filterwarnings("ignore")

WIDTH = 4
WEIGHT = torch.linspace(-1, 1, 48).cos().view(4, 4, 3)
TABLE = torch.linspace(0, 9, 14 * WIDTH).view(14, WIDTH)


def heads(x):
    return x.view(*x.shape[:2], 2, 2).transpose(1, 2)


def places(x, length):
    return (x[..., 0].abs() * 100).long() % length


def written(x, index, new):
    y = x.clone()
    y[index] = new
    return y


def image(x):
    return x.permute(2, 0, 1)[None]


# Each takes [b, s, WIDTH]. These must work for all sizes from 1.
ANY_SIZE = {
    "elementwise": lambda x: (x.sin() + x[..., :1], torch.where(x > 0, x, 2.0), x.long() // 2),
    "sums": lambda x: (
        x.sum(),
        x.sum(1),
        x.mean((0, 1)),
        x.prod(0),
        (x > 1).any(1),
        (x > -1).all(),
    ),
    "variance": lambda x: (x.var(1), x.std((0, 1), correction=0.5), *torch.var_mean(x)),
    "extremes": lambda x: (x.amax(1), x.min(), *x.max(0), x.argmax(), x.argmin(1)),
    "softmax": lambda x: (x.softmax(1), x.log_softmax(0), f.layer_norm(x, [WIDTH])),
    "scans": lambda x: (x.cumsum(1), x.cumprod(0), *x.cummax(1), x.flatten().cumsum(0)),
    "linear": lambda x: f.linear(f.linear(x, TABLE, TABLE[:, 0]).tanh(), TABLE.T),
    "products": lambda x: (x @ x.mT, x.mT @ x, x.flatten(0, 1).T @ x.flatten(0, 1)),
    "attention": lambda x: f.scaled_dot_product_attention(*[heads(x)] * 3, is_causal=True),
    "masked_attention": lambda x: f.scaled_dot_product_attention(
        *[heads(x)] * 3, x[:, None, None, :, 0] > 0
    ),
    "reshapes": lambda x: (
        x.flatten(),
        x.transpose(0, 1).flatten(0, 1),
        x.flatten(1),
        x.mT.flatten(1),
    ),
    "swapped": lambda x: x.flatten().view(x.shape[1], x.shape[0], WIDTH),
    "repeats": lambda x: (x.repeat(2, 3, 1), TABLE[0].repeat(x.shape[1]), x.flip(0, 1)),
    "joins": lambda x: (
        torch.cat([x, x + 1], 1),
        torch.cat([x, x[..., :1]], 2),
        torch.stack([x, -x]),
    ),
    "table": lambda x: x + TABLE[: x.shape[1]] + TABLE[14 - x.shape[1] :],
    "ends": lambda x: (x[:, -1], x[0], x[:, x.shape[1] // 2]),
    "padding": lambda x: (f.pad(x, (0, 0, 2, 3), value=7), f.pad(x, (0, 1, 0, 13 - x.shape[1]))),
    "creation": lambda x: (
        torch.arange(x.shape[1]),
        torch.arange(3, x.shape[0] + 3) * 0.5,
        torch.full([x.shape[0]], x.shape[1]),
        torch.ones(x.shape[1], x.shape[1]).tril(),
        torch.eye(x.shape[0], x.shape[1]),
    ),
    "sizes_as_values": lambda x: (
        x * x.shape[1] - x.shape[0] // 2,
        x / (x.shape[1] + 1) ** 0.5,
        x.long() * (x.shape[1] / 3),
        x.long() % (x.shape[0] + 2),
        x > x.shape[0] / 8,
        x.clamp(max=x.shape[0] * 0.1),
    ),
    "lookups": lambda x: (
        f.embedding(places(x, 14), TABLE),
        x.gather(1, places(x, x.shape[1])[..., None]),
        x[:, places(x, x.shape[1]).flatten() - 1],
    ),
    "scatters": lambda x: (
        x.scatter_add(1, places(x, x.shape[1])[..., None], x),
        TABLE.index_add(0, places(x, 14).flatten(), x.flatten(0, 1)),
        written(x, x > 0, 5),
        x.masked_scatter(x > 0, x * 2),
    ),
    "writes": lambda x: (written(x, (slice(None), -1), 3), written(x, (..., slice(1, 3)), 4)),
    "sorting": lambda x: (*x.sort(1), *x.topk(2), *x.median(0), x.flatten().argsort()),
    "search": lambda x: torch.searchsorted(x.flatten().sort().values, TABLE - 4),
    "convolution": lambda x: (
        f.conv1d(x.mT, WEIGHT, TABLE[0], padding=1),
        f.conv1d(x.mT, WEIGHT[:, :2], padding=2, dilation=2, groups=2),
    ),
    "adaptive_pooling": lambda x: f.adaptive_avg_pool2d(image(x), 1),
    "bits": lambda x: (x.view(torch.int32), x.view(torch.uint8), x.view(torch.int64)),
    "distances": lambda x: torch.cdist(x, x + 1, p=1),
}

# These may refuse small sizes, which PyTorch's guards often do.
LARGE_SIZES = {
    "slices": lambda x: (x[:, 1:], x[:, :-1], x[1:, -2:], x[:, 1::3], x[:, x.shape[1] // 2 :]),
    "steps": lambda x: x[:, ::2] * 2,
    "slice_from_the_end": lambda x: x[:, -2:-1],
    "slice_writes": lambda x: written(x, (slice(None), slice(1, None)), x[:, :-1]),
    "strided_writes": lambda x: written(x, (slice(None), slice(1, None, 2)), 9),
    "split": lambda x: x.split([2, x.shape[1] - 2], 1),
    "roll": lambda x: x.roll(2, 1),
    "squeeze": lambda x: x[..., :1].squeeze(),
    "diagonals": lambda x: (
        x.diagonal(1),
        x.diagonal(0, 1, 2),
        (x @ x.mT).diagonal_scatter(x[..., 0], 0, 1, 2),
    ),
    "windows": lambda x: x.unfold(1, 3, 2),
    "selection": lambda x: (*x.topk(2, 1), *x.topk(x.shape[1] // 2, 1), *x.kthvalue(2, 1)),
    "strided_convolution": lambda x: f.conv1d(
        f.conv1d(x.mT, WEIGHT, None, 2, 1), WEIGHT, None, 2, 1
    ),
    "transposed_convolution": lambda x: f.conv_transpose1d(x.mT, WEIGHT, None, 2, 1, 1),
    "max_pooling": lambda x: f.max_pool2d(image(x), 3, 2, 1, return_indices=True),
    "average_pooling": lambda x: (
        f.avg_pool2d(image(x), 3, 1, 1, count_include_pad=False),
        f.avg_pool1d(x.mT, 2),
        f.adaptive_avg_pool1d(x.mT, 3),
    ),
    "edges": lambda x: [f.pad(x.mT, (2, 1), mode) for mode in ("reflect", "replicate", "circular")],
    "resizing": lambda x: (
        f.interpolate(x.mT, scale_factor=2),
        f.interpolate(image(x), (4, 5), mode="bilinear"),
    ),
    "strides": lambda x: x.as_strided([x.shape[0], 2], [x.stride(0), 3], 1) + 1,
}


def inputs_of(b, s):
    return [torch.randn(b, s, WIDTH)]


@pytest.mark.parametrize("name", ANY_SIZE | LARGE_SIZES)
def test_op(name, tmp_path):
    function = (ANY_SIZE | LARGE_SIZES)[name]
    dims = {0: Dim.DYNAMIC(max=6), 1: Dim.DYNAMIC(max=13)}
    path = tmp_path / "model.so"
    kiln.export(Model(function), *inputs_of(5, 9), dynamic_shapes=[(dims,)], path=path)
    program = kiln.load(path)
    # The call at the bounds leaves its numbers where later calls must not read.
    for b, s in itertools.product([6, 5, 4, 2, 1, 0], [13, 12, 9, 8, 3, 2, 1, 0]):
        may_refuse = name in LARGE_SIZES and (b < 4 or s < 8)
        assert_program_as_eager(program, function, inputs_of(b, s), may_refuse or b * s == 0)
