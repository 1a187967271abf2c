"""All that Kiln takes from outside JAX's public interface."""

import functools
from collections.abc import Hashable
from typing import Any

import jax
from jax._src import config, core
from jax._src.interpreters import mlir, pxla
from jaxlib import _jax
from numpy.typing import NDArray


def is_left_to_jax() -> bool:
    """Whether JAX is tracing, or the user has turned compiling off."""
    return not core.trace_state_clean() or config.disable_jit.value


def debugs_nans() -> bool:
    return config.debug_nans.value


def debugs_infinities() -> bool:
    return config.debug_infs.value


def settings() -> Hashable:
    """The configuration that a trace depends on, such as jax_enable_x64."""
    return config.trace_context()


def hoisted_constants(lowered: jax.stages.Lowered) -> list[Any]:
    """The closed-over arrays that JAX has made the module's first parameters."""
    return lowered._lowering.const_args


def has_symbolic_shapes(lowered: jax.stages.Lowered) -> bool:
    """Whether it calls a function that was exported for symbolic shapes."""
    return lowered._lowering.compile_args["shape_poly_state"].uses_dim_vars


def with_fixed_shapes(lowered: jax.stages.Lowered) -> str:
    """StableHLO text in which those shapes are resolved."""
    refined = mlir.refine_polymorphic_shapes(lowered._lowering.stablehlo())
    return mlir.module_to_string(refined, enable_debug_info=True)


def adopt(array: NDArray[Any], aval: Any) -> jax.Array:
    """A JAX array, weakly typed if `aval` is, that holds on to `array` in place of a copy."""
    sharding, devices = _cpu()
    return pxla.batched_device_put(aval, sharding, [array], devices, committed=False)


def release_adopted() -> None:
    """Makes JAX let go now of the adopted arrays that it has finished with."""
    _jax.collect_garbage()


@functools.cache
def _cpu() -> tuple[jax.sharding.Sharding, list[Any]]:
    device = jax.local_devices(backend="cpu")[0]
    return jax.device_put(0, device).sharding, [device]
