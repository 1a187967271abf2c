"""Products with integer factors. A weight is left as a formula of its codes and scales."""

import functools
import itertools

import torch

from .._hlo import Value, concatenate, dot, elementwise
from .._sizes import fixed
from .table import Call, lowers


@lowers("_int_mm")
def integer_product(call: Call, a: Value, b: Value) -> Value:
    dims = {"lhs_contracting_dims": [1], "rhs_contracting_dims": [0]}
    return a.emit("dot", b, results=[(torch.int32, call.shape)], **dims)


@lowers("_weight_int8pack_mm")
def int8_product(call: Call, x: Value, codes: Value, scales: Value) -> Value:
    return dot(call.cast(x), call.cast(codes), 1, 1) * call.cast(scales)


@lowers("_weight_int4pack_mm_for_cpu")
def int4_product(call: Call, x: Value, packed: Value, group: int, scales_and_zeros: Value) -> Value:
    columns, depth, group = fixed(packed.shape[0]), 2 * fixed(packed.shape[1]), fixed(group)
    if depth % group or scales_and_zeros.shape != (depth // group, columns, 2):
        raise NotImplementedError("without a scale and a zero for each group of each column")
    shape = [depth // group, group, columns]
    scales, zeros = (
        call.cast(scales_and_zeros).slice(2, i, 1).transpose([0, 2, 1]) for i in range(2)
    )
    codes = call.cast(_unpack(packed.flatten(), depth, columns)).reshape(shape)
    weight = (codes - 8) * scales + zeros
    return dot(call.cast(x), weight.reshape([depth, columns]), 1, 0)


def _unpack(packed: Value, depth: int, columns: int) -> Value:
    """The codes, as [depth, columns]. A last block that is not full has neighbours in a byte."""
    width, in_halves = _int4_layout()
    parts, start = [], 0
    for count, size, halves in ((columns // width, width, in_halves), (1, columns % width, False)):
        if length := count * depth * size // 2:
            shape = [count, depth, 1, size // 2] if halves else [count, depth, size // 2, 1]
            pairs = packed.slice(0, start, length).reshape(shape)
            nibbles = [pairs & 15, elementwise("shift-right-logical", pairs, 4)]
            blocks = concatenate(nibbles, 2 if halves else 3).transpose([1, 0, 2, 3])
            parts.append(blocks.reshape([depth, count * size]))
            start += length
    return concatenate(parts, 1) if parts else packed.reshape([depth, columns])


@functools.cache
def _int4_layout() -> tuple[int, bool]:
    """How PyTorch packs on this CPU, which is found by letting it pack.

    It stores a block of columns at a time, as [depth, width / 2] bytes. This gives the width, and
    whether a byte holds a column of each half of the block, and not two neighbours.
    """
    generator = torch.Generator().manual_seed(0)
    codes = torch.randint(16, (256, 32), dtype=torch.int32, device="cpu", generator=generator)
    packed = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes, 1).flatten()
    for width, in_halves in itertools.product((16, 32, 64, 128), (False, True)):
        blocks = codes.reshape(-1, width, 32).mT
        low, high = blocks.chunk(2, -1) if in_halves else (blocks[..., ::2], blocks[..., 1::2])
        if torch.equal((low | high << 4).flatten(), packed.int()):
            return width, in_halves
    raise NotImplementedError("with the packing that PyTorch uses on this CPU")
