"""Scaled dot-product attention on [batch, head, position, feature], in the form that Kiln fuses."""

import math

import torch

from .._hlo import Number, Scalar, Value, dot, elementwise, where
from .._sizes import Size, Symbolic
from .table import Call, lowers, widened


def _for_each_head(x: Value, heads: Size) -> Value:
    """Repeats the keys or values that a group of heads shares."""
    batch, groups, *rest = x.shape
    if groups == heads:
        return widened(x)
    repeated = widened(x).unreduce([batch, groups, heads // groups, *rest], [2])
    return repeated.reshape([batch, heads, *rest])


def _sum_over_groups(gradient: Value, shared: Value) -> Value:
    batch, groups, *rest = shared.shape
    if groups == gradient.shape[1]:
        return gradient
    return gradient.reshape([batch, groups, gradient.shape[1] // groups, *rest]).reduce("add", [2])


def _scale(query: Value, scale: float | None) -> Scalar:
    if scale is not None:
        return scale
    if isinstance(width := query.shape[3], Symbolic):
        return Number(1 / elementwise("sqrt", query.computation.full(width, torch.float64)))
    return 1 / math.sqrt(width)


def _scores(query: Value, key: Value, causal: bool, mask: Value | None, scale: Scalar) -> Value:
    scores = dot(query, key, 3, 3, batch_rank=2) * scale
    if mask is not None:
        scores += mask.to(scores.dtype)
    if causal:
        plane = scores.shape[2:]
        rows, columns = (query.computation.iota(plane, dim, torch.int32) for dim in (0, 1))
        scores = where(columns <= rows, scores, -math.inf)
    return scores


def _per_query(x: Value, like: Value) -> Value:
    return x.unreduce(like.shape, [3])


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    call: Call,
    query: Value,
    key: Value,
    value: Value,
    _dropout: float,  # Always 0: with dropout, PyTorch spells attention in other ops.
    causal: bool,
    mask: Value | None,
    scale: float | None,
) -> tuple[Value, Value]:
    query, heads = widened(query), query.shape[1]
    scores = _scores(query, _for_each_head(key, heads), causal, mask, _scale(query, scale))
    peak = scores.reduce("maximum", [3])
    weights = elementwise("exponential", scores - _per_query(peak, scores))
    total = weights.reduce("add", [3])
    result = dot(weights / _per_query(total, weights), _for_each_head(value, heads), 3, 2, 2)
    log_total = peak + elementwise("log", total)
    if mask is None:
        return result, log_total
    # A query that may see no key gives zeros.
    visible = mask.reshape([1] * (4 - mask.rank) + [*mask.shape]).differs(-math.inf)
    if causal:
        visible = visible.expand([*visible.shape[:2], *scores.shape[2:]])
        visible &= visible.iota(3) <= visible.iota(2)
    sees = visible.reduce("or", [3]).expand(total.shape)
    return where(_per_query(sees, result), result, 0), where(sees, log_total, 0)


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(
    call: Call,
    gradient: Value,
    query: Value,
    key: Value,
    value: Value,
    result: Value,
    log_total: Value,
    _dropout: float,
    causal: bool,
    mask: Value | None,
    scale: float | None,
) -> tuple[Value, Value, Value]:
    gradient, query, result = map(widened, (gradient, query, result))
    keys, values = (_for_each_head(x, query.shape[1]) for x in (key, value))
    factor = _scale(query, scale)
    scores = _scores(query, keys, causal, mask, factor)
    weights = elementwise("exponential", scores - _per_query(log_total, scores))
    expected = _per_query((gradient * result).reduce("add", [3]), scores)
    score_gradient = weights * (dot(gradient, values, 3, 3, 2) - expected) * factor
    return (
        dot(score_gradient, keys, 3, 2, 2),
        _sum_over_groups(dot(score_gradient, query, 2, 2, 2), key),
        _sum_over_groups(dot(weights, gradient, 2, 2, 2), value),
    )
