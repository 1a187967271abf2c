"""Runs PyTorch's own OpInfo samples through Kiln, many to a module, and compares with eager."""

import random

import torch
from torch._functorch.aot_autograd import aot_function
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import kiln
from kiln._torch._backend import compile_graph
from kiln._torch._decompositions import decompositions
from kiln._torch._partition import partition

DTYPES = (torch.float32, torch.int64, torch.bool)
OPS = {op.full_name: op for op in op_db}
SAMPLES_PER_MODULE = 16
# PyTorch leaves open which of several equal elements these pick.
SELECTIONS = {"sort", "argsort", "topk", "kthvalue", "median", "nanmedian"}


def samples_of(op, dtype, limit=None, requires_grad=False):
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=requires_grad))
    return random.Random(0).sample(samples, min(limit or len(samples), len(samples)))


def check(op, samples, may_refuse=False, dynamic=False):
    """Returns how many samples were refused. Samples that require gradients check those too."""
    refused = 0
    for start in range(0, len(samples), SAMPLES_PER_MODULE):
        batch = samples[start : start + SAMPLES_PER_MODULE]
        try:
            results = run(op, batch, through_kiln=True, dynamic=dynamic)
        except (kiln.Error, DataDependentOutputException, DynamicOutputShapeException) as error:
            is_fault = isinstance(error, kiln.Error) and "Kiln cannot compile" not in str(error)
            if is_fault or not may_refuse:
                raise
            refused += (
                1 if len(batch) == 1 else sum(check(op, [each], True, dynamic) for each in batch)
            )
            continue
        for sample, result in zip(batch, results, strict=True):
            compare(op, sample, result)
    return refused


def run(op, samples, through_kiln=False, widen=False, dynamic=False):
    """For each sample, its results and the gradients of its inputs."""
    leaves, structure = pytree.tree_flatten([(s.input, s.args, s.kwargs) for s in samples])
    positions = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def calls(tensors):
        given = dict(zip(positions, tensors, strict=True))
        return structure.unflatten([given.get(i, leaf) for i, leaf in enumerate(leaves)])

    def function(*tensors):
        return [op(first, *args, **kwargs) for first, args, kwargs in calls(tensors)]

    if through_kiln:
        function = aot_function(
            function,
            compile_graph,
            partition_fn=partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
            dynamic=dynamic,
        )
    tensors = [copy_of(leaves[i], widen) for i in positions]
    results = function(*tensors)
    if ends := [x for x in tensors_in(results) if x.requires_grad]:
        weights = [torch.arange(x.numel()).cos().reshape(x.shape).to(x.dtype) for x in ends]
        torch.autograd.backward(ends, weights)
    gradients = [
        [gradient_of(x) for x in tensors_in(call) if x.requires_grad] for call in calls(tensors)
    ]
    return list(zip(results, gradients, strict=True))


def tensors_in(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def gradient_of(x):
    return torch.zeros_like(x) if x.grad is None else x.grad


def copy_of(x, widen):
    """Keeps the strides, and the memory around the elements."""
    memory = x.detach().new_empty(0).set_(x.untyped_storage().clone())
    memory = memory.double() if widen and x.dtype == torch.float32 else memory
    copy = memory.new_empty(0).set_(
        memory.untyped_storage(), x.storage_offset(), x.shape, x.stride()
    )
    return copy.requires_grad_(x.requires_grad)


class RandomnessDetector(TorchDispatchMode):
    found = False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if torch.Tag.nondeterministic_seeded not in op.tags:
            return op(*args, **kwargs or {})
        before = torch.get_rng_state()
        result = op(*args, **kwargs or {})
        self.found |= not torch.equal(before, torch.get_rng_state())
        return result


def compare(op, sample, actual):
    with RandomnessDetector() as randomness:
        (expected,) = run(op, [sample])
    actual, expected = pytree.tree_leaves(actual), pytree.tree_leaves(expected)
    assert [(x.shape, x.dtype) for x in tensors_in(actual)] == [
        (x.shape, x.dtype) for x in tensors_in(expected)
    ]
    if randomness.found or "empty" in op.name:
        return
    if op.name in SELECTIONS and not sample.kwargs.get("stable") and not sample.input.requires_grad:
        actual, expected = (selected(op, sample, *each) for each in (actual, expected))
    for number, (mine, theirs) in enumerate(zip(actual, expected, strict=True)):
        try:
            torch.testing.assert_close(mine, theirs, equal_nan=True)
        except AssertionError as error:
            exact = pytree.tree_leaves(run(op, [sample], widen=True))[number]
            assert rounds_as_well(mine, theirs, exact), f"{error}\n{sample}"


def selected(op, sample, *results):
    """What the results say apart from ties: the elements that they give or point to."""
    x, dims = sample.input, sample.args[op.name in ("topk", "kthvalue") :]
    if "median" in op.name and len(results) == 1:
        return results
    dim = sample.kwargs.get("dim", dims[0] if dims else -1)
    *values, positions = (r.unsqueeze(dim) if r.dim() < x.dim() else r for r in results)
    assert positions.sort(dim).values.diff(dim=dim).all() if x.dim() else True
    elements = [*values, x.gather(dim, positions)]
    is_unordered = op.name == "topk" and sample.args[3:] == (False,)
    return [each.sort(dim).values for each in elements] if is_unordered else elements


def rounds_as_well(actual, expected, exact):
    """Sums in another order differ by more than PyTorch's default tolerance when terms cancel.

    Such a result passes if it is within 4 times eager's distance from the one in float64, or within
    4 rounding steps of the largest element.
    """
    if exact.dtype != torch.float64 or actual.dtype != torch.float32:
        return False
    step = torch.finfo(torch.float32).eps * exact.abs().max()
    return (actual - exact).abs().max() <= 4 * max((expected - exact).abs().max(), step)
