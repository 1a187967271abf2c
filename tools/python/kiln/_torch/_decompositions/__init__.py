"""Chooses the decompositions that run before the lowerings. Importing a family adds its ops."""

import functools
from typing import Any

import torch
from torch._decomp import get_decompositions

from .._lowerings import LOWERINGS
from . import foreach, layers, quantised, transformer  # noqa: F401
from .products import checked_products
from .table import OWN_DECOMPOSITIONS, Decomposition

# Ops that PyTorch can decompose, but leaves whole on the way to Core ATen.
_ALSO_DECOMPOSED = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional _log_softmax
    _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _softmax _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d adaptive_max_pool2d adaptive_max_pool3d
    addmm addmv as_strided_copy batch_norm_backward dist elu exponential
    gelu grid_sampler_2d hardtanh leaky_relu narrow_copy native_batch_norm
    native_group_norm native_layer_norm normal normal_functional permute_copy
    unbind_copy upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d
    upsample_nearest2d upsample_nearest3d upsample_trilinear3d view_copy
"""


def current_decompositions() -> dict[Any, Decomposition]:
    """With the composite ops of each library imported so far. Export keeps whole any others."""
    table = torch.export.default_decompositions().materialize()
    table |= get_decompositions(
        [getattr(torch.ops.aten, name) for name in _ALSO_DECOMPOSED.split()]
    )
    table = {op: decompose for op, decompose in table.items() if str(op) not in LOWERINGS}
    return table | OWN_DECOMPOSITIONS | checked_products(table)


decompositions = functools.cache(current_decompositions)
