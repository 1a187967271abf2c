"""Gets a module from each of JAX's stages."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax

from kiln import _native
from kiln._jax import internals, leaves


def lower(traced: jax.stages.Traced) -> jax.stages.Lowered:
    if _has_symbolic_sizes(jax.tree.leaves(traced.in_avals)):
        raise _native.Error(
            f"{traced.fun_name} has arguments of symbolic shapes, and Kiln compiles for fixed "
            "sizes; give it examples of the sizes that you need"
        )
    return traced.lower(lowering_platforms=("cpu",))


def from_lowered(lowered: jax.stages.Lowered, ignored: Sequence[str]) -> _native.Module:
    if internals.has_symbolic_shapes(lowered):
        module = _native.Module.parse(internals.with_fixed_shapes(lowered).encode(), ignored)
    else:
        computation: Any = lowered.compiler_ir("hlo")
        module = _native.Module.parse(computation.as_serialized_hlo_module_proto(), ignored)
    for constant in internals.hoisted_constants(lowered):
        module.freeze(0, leaves.to_numpy(constant).tobytes())
    return module


def from_exported(exported: jax.export.Exported, ignored: Sequence[str]) -> _native.Module:
    if len(exported.platforms) > 1 or _has_symbolic_sizes(exported.in_avals):
        raise _native.Error(
            f"{exported.fun_name} was exported for symbolic shapes or several platforms; "
            "give exported.call to kiln.jit, or to kiln.export with example arguments"
        )
    return _native.Module.parse(exported.mlir_module().encode(), ignored)


def from_serialized(artifact: bytes, ignored: Sequence[str]) -> _native.Module:
    """Reads what `Exported.serialize` returns."""
    try:
        exported = jax.export.deserialize(bytearray(artifact))
    except Exception as error:  # JAX does not validate, so damage shows as any exception.
        raise _native.Error(f"cannot read the jax.export artifact: {error}") from error
    return from_exported(exported, ignored)


def _has_symbolic_sizes(avals: Iterable[Any]) -> bool:
    return any(jax.export.is_symbolic_dim(size) for aval in avals for size in aval.shape)
