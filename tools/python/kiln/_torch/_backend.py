"""The backend of `torch.compile`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext

from kiln import Error, _options

from ._decompositions import decompositions
from ._fallback import with_fallback
from ._partition import partition
from ._resizing import separate_resizing
from ._runner import Runner
from ._translate import obstacles

_OPTIONS = _options.IN_PROCESS - {"weights"} | {"freeze", "fallback", "memory_budget"}


def backend(
    graph: fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    **_for_inductor: object,
) -> Callable[..., Any]:
    """Compiles a graph for `torch.compile(model, backend="kiln", options=...)`.

    The options are those of `kiln.compile` other than `threads` and `weights`, and:
      freeze: in inference, compile parameters and buffers in as constants. `quantize` implies it.
      fallback: run the ops that Kiln lacks in eager mode, with a warning, instead of failing.
      memory_budget: the bytes that the programs kept for all graphs may take.
    """
    options = dict(options or {})
    if "weights" in options:
        raise TypeError("torch.compile takes its weights from the model; the option is 'freeze'")
    _options.check_names(options, _OPTIONS)
    quantizes = bool(options.get("quantize"))
    freeze, fallback = options.pop("freeze", quantizes), options.pop("fallback", False)
    if quantizes and not freeze:
        raise TypeError("the option 'quantize' needs constant weights, so 'freeze' cannot be False")
    _check_values(**options)
    separate_resizing(graph)
    compiler = functools.partial(compile_graph, fallback=fallback, **options)
    return aot_autograd(
        fw_compiler=compiler,
        inference_compiler=functools.partial(compiler, freeze=freeze),
        partition_fn=partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(graph, example_inputs)


def compile_graph(
    graph: fx.GraphModule,
    example_inputs: Sequence[Any],
    freeze: bool = False,
    fallback: bool = False,
    **options: Any,
) -> Callable[[list[Any]], Any]:
    """Compiles one of AOTAutograd's graphs."""
    frozen = _weight_positions() if freeze else []
    if fallback:
        return with_fallback(graph, frozen, options)
    if missing := obstacles(graph):
        raise Error(
            f"Kiln cannot compile {missing}. "
            'To run such ops in eager mode, pass options={"fallback": True}.'
        )
    return Runner(graph, frozen, options)


def _weight_positions() -> list[int]:
    metadata = TracingContext.get().fw_metadata
    return metadata.static_input_indices if metadata else []


def _check_values(memory_budget: object = 0, **options: Any) -> None:
    """Reports a bad value before the first call."""
    if not isinstance(memory_budget, int) or memory_budget < 0:
        raise TypeError(f"the option 'memory_budget' cannot be {memory_budget!r}")
    _options.to_native(options, for_file=False)
