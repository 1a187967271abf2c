"""JAX's ahead-of-time stages, which end here in a program of Kiln's."""

from collections.abc import Mapping
from typing import Any

import jax

from kiln import _executable
from kiln._jax.specialization import Specialization


class Traced(jax.stages.Traced):
    """Takes all but `lower` from JAX's own object. `options` are those of `kiln.compile`."""

    def __init__(self, traced: jax.stages.Traced, options: Mapping[str, Any]) -> None:
        self._traced, self._options = traced, options

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_traced"), name)

    def lower(self, *, lowering_platforms: tuple[str, ...] | None = None, **more: Any) -> "Lowered":
        lowered = self._traced.lower(lowering_platforms=lowering_platforms or ("cpu",), **more)
        return Lowered(lowered, self._traced, self._options)


class Lowered(jax.stages.Lowered):
    """Takes all but `compile` from JAX's own object."""

    def __init__(
        self, lowered: jax.stages.Lowered, traced: jax.stages.Traced, options: Mapping[str, Any]
    ) -> None:
        self._lowered, self._traced, self._options = lowered, traced, options

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lowered"), name)

    def compile(self, compiler_options: Mapping[str, Any] | None = None) -> "Compiled":  # type: ignore[override]
        """`compiler_options` are those of `kiln.compile`, and replace those of `kiln.jit`."""
        options = {**self._options, **(compiler_options or {})}
        executable = _executable.compile(self._lowered, **options)
        return Compiled(Specialization(executable, self._traced), self._lowered)


class Compiled:
    """Called as `jax.stages.Compiled` is: with the arguments that are not static."""

    def __init__(self, specialization: Specialization, lowered: jax.stages.Lowered) -> None:
        self.specialization = specialization
        self.args_info, self.out_info = lowered.args_info, lowered.out_info
        self.in_tree: Any = lowered.in_tree
        self.out_tree: Any = lowered.out_tree
        self._lowered, self._name = lowered, specialization.name
        self._arguments = jax.tree.leaves_with_path(lowered.args_info)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        leaves, tree = jax.tree.flatten((args, kwargs))
        if self.in_tree != tree:
            raise TypeError(f"{self._name} was compiled for {self.in_tree}, not {tree}")
        for (path, expected), leaf in zip(self._arguments, leaves, strict=True):
            if isinstance(leaf, jax.core.Tracer):
                raise TypeError(f"{self._name} is compiled, so JAX cannot transform it")
            given = jax.typeof(leaf)
            if (given.shape, given.dtype) != (expected.shape, expected.dtype):
                where = ("args", "kwargs")[path[0].idx] + jax.tree_util.keystr(path[1:])
                raise TypeError(
                    f"{self._name} was compiled for {expected.dtype}{list(expected.shape)} "
                    f"as {where}, not {given.dtype}{list(given.shape)}"
                )
        return self.specialization(leaves)

    def runtime_executable(self) -> _executable.Executable:
        return self.specialization.executable

    def cost_analysis(self) -> Any:
        """JAX's estimate for the function before it is optimised."""
        return self._lowered.cost_analysis()

    # JAX's interface lets a compiler answer these with None.
    def as_text(self) -> None:
        return None

    def memory_analysis(self) -> None:
        return None
