"""Makes a module of a `torch.export` program."""

from collections.abc import Hashable, Mapping

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from kiln import Error, _native

from ._decompositions import current_decompositions
from ._dims import Dims
from ._hlo import Value
from ._lowerings import Traced
from ._translate import SymbolicTranslator, Translator, obstacles


@unset_fake_temporarily()  # Constants are real tensors, in whatever mode the caller is.
def to_module(
    program: ExportedProgram, bounds: Mapping[str, int], sizes: Mapping[str, int]
) -> _native.Module:
    """Translates the program. By name, `bounds` limits its symbols and `sizes` fixes them.

    Weights become constants of the same names, and tied weights one, with the first of theirs. The
    arguments are the buffers that the program mutates, its tensor inputs, and `seed` if it draws
    random numbers. The results are its tensor outputs, and then the new value of each mutated
    argument, which may take that argument's memory.
    """
    dims = Dims(program, bounds, sizes)
    program = dims.to_decompose().run_decompositions(current_decompositions())
    if missing := obstacles(program.graph_module):
        raise Error(f"Kiln cannot compile {missing}")
    signature = program.graph_signature
    mutated = [
        spec.target for spec in signature.output_specs if spec.kind != OutputKind.USER_OUTPUT
    ]
    state = program.state_dict | program.constants

    symbols = dims.symbols()
    module = symbols.module
    translator = (SymbolicTranslator if dims else Translator)(program.graph_module, symbols)
    inputs = []
    parameters: dict[str, tuple[int, Value]] = {}
    constants: dict[Hashable, Value] = {}
    for spec, node in zip(
        signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True
    ):
        example, name = node.meta["val"], spec.target or node.name
        if not isinstance(example, torch.Tensor):
            inputs.append(example)
        elif spec.kind == InputKind.USER_INPUT or name in mutated:
            value = module.parameter(example.dtype, symbols.shape(example), name, name in mutated)
            value = value.as_state() if name in mutated else value
            parameters[name] = len(parameters), value
            inputs.append(translator.input(example, value))
        else:
            weight = state[name]
            key = weight.data_ptr(), weight.dtype, weight.shape, weight.stride(), weight.is_neg()
            if key not in constants:
                constants[key] = module.constant(weight, name)
            inputs.append(translator.input(example, constants[key]))

    outputs = list(zip(signature.output_specs, translator.translate(inputs).outputs, strict=True))
    results = [
        x.value
        for spec, x in outputs
        if spec.kind == OutputKind.USER_OUTPUT and isinstance(x, Traced)
    ]
    aliases = {}
    for spec, x in outputs:
        if spec.kind != OutputKind.USER_OUTPUT:
            aliases[len(results)], target = parameters[spec.target]
            # Export leaves out the final copy, and with it the cast and the broadcast.
            results.append(target.overwritten(x.value))
    return module.finish(results, aliases)
