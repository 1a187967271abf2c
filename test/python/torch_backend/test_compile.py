"""torch.compile with the backend "kiln", as a user calls it."""

import copy
import gc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import workloads
from against_eager import assert_as_eager, compiled
from torch import nn
from torch.testing import assert_close

import kiln
from kiln._torch import _cache, _symbols

STRIDED = {
    "transposed": lambda: torch.randn(5, 6, 4).permute(2, 0, 1),
    "offset": lambda: torch.randn(7, 5, 6)[3:],
    "gaps": lambda: torch.randn(4, 9, 12)[:, 2:7, ::2],
    "expanded": lambda: torch.randn(4, 1, 6).expand(4, 5, 6),
    "empty": lambda: torch.randn(4, 0, 6),
}


@pytest.mark.parametrize("layout", STRIDED)
def test_strided_inputs(layout):
    assert_as_eager(lambda x: (x.sin(), x.sum(1), x[1].T), lambda: [STRIDED[layout]()])


@pytest.mark.parametrize("layout", sorted(STRIDED.keys() - {"expanded"}))
def test_mutated_inputs(layout):
    def update(x):
        before = x.sum()
        x[1:].mul_(2)
        return before, x[2]

    assert_as_eager(update, lambda: [STRIDED[layout]()])


def test_a_lazily_negated_input():
    assert_as_eager(lambda x: x + 1, lambda: [torch._neg_view(torch.randn(5))])


def test_swapped_inputs():
    def swap(a, b):
        old = a.clone()
        a.copy_(b)
        b.copy_(old)

    assert_as_eager(swap, lambda: torch.randn(2, 8).unbind())


def test_overlapping_inputs_see_each_others_updates():
    def update(a, b):
        a.add_(1)
        return b * 2

    def windows():
        x = torch.randn(10)
        return x[:7], x[3:]

    assert_as_eager(update, windows)


def test_views_share_memory_with_what_they_view():
    def views(x):
        y = x + 1
        return x[1:, 2], y, y.T[1]

    x = torch.zeros(5, 4)[1:]
    of_input, y, of_result = compiled(views)(x)
    of_input.fill_(5)
    of_result.fill_(7)
    assert x[:, 2].tolist() == [0, 5, 5, 5]
    assert y[0].tolist() == [1, 7, 1, 1]


def test_a_result_that_is_no_view_in_eager_may_be_updated():
    x, w = torch.randn(2, 3, 4), torch.randn(4, 5, requires_grad=True)
    results = [product(x, w).relu_() for product in (compiled(torch.matmul), torch.matmul)]
    assert_close(*(torch.autograd.grad(result.sum(), w) for result in results))


def test_an_explicit_offset_is_from_the_start_of_the_storage():
    fast, numbers = compiled(lambda x: x.as_strided([2], [1], 4) + 0), torch.arange(10.0)
    assert fast(numbers[2:8]).tolist() == fast(numbers[3:9]).tolist() == [4, 5]


def test_channels_last():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU()).requires_grad_(False)
    assert_as_eager(model, lambda: [torch.randn(2, 3, 9, 9).to(memory_format=torch.channels_last)])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_floats(dtype):
    assert_as_eager(lambda x: x.softmax(1), lambda: [torch.randn(5, 7).to(dtype)])


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_changed_weights_are_seen(freeze):
    model, other, x = nn.Linear(4, 3), nn.Linear(4, 3), torch.randn(2, 4)
    fast = compiled(model, freeze=freeze)
    assert_close(fast(x), model(x))
    model.weight.mul_(2)
    assert_close(fast(x), model(x))
    model.bias = nn.Parameter(torch.randn(3))
    assert_close(fast(x), model(x))
    assert_close(compiled(other, freeze=freeze)(x), other(x))


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("view", [lambda w: w.data, lambda w: w.detach().numpy()])
def test_writes_that_pytorch_does_not_count_are_seen(freeze, mode, view):
    with mode():
        model, x = nn.Linear(64, 48), torch.randn(2, 64)
        fast = compiled(model, freeze=freeze)
        fast(x)
        view(model.weight)[...] *= 2
        assert_close(fast(x), model(x))


def test_a_fused_optimiser_thaws_only_its_own_weights(compilations):
    student, teacher, x = nn.Linear(4, 3), nn.Linear(4, 3), torch.randn(2, 4)
    optimiser = torch.optim.AdamW(student.parameters(), lr=1, fused=True)
    for _ in range(2):
        with torch.no_grad():
            for model in (student, teacher):
                assert_close(compiled(model, freeze=True)(x), model(x))
        student(x).sum().backward()
        optimiser.step()
    assert len(compilations) == 3


@torch.no_grad()
def test_frozen_statistics_follow_an_eager_batch_norm():
    model, x = nn.BatchNorm1d(4).eval(), torch.randn(8, 4)
    fast = compiled(model, freeze=True)
    fast(x)
    model.train()(x + 5)
    model.eval()
    assert_close(fast(x), model(x))


@torch.no_grad()
def test_a_frozen_program_goes_with_its_weights(compilations):
    model, x = nn.Linear(4, 3), torch.randn(2, 4)
    fast = compiled(model, freeze=True)
    for _ in range(5):
        model.weight = nn.Parameter(torch.randn(3, 4))
        assert_close(fast(x), model(x))
    gc.collect()
    # Dynamo may hold on to the weight that it traced with.
    assert [program() is not None for program in compilations[1:]] == [False, False, False, True]


def test_small_programs_are_kept_and_many_sizes_warn_once(compilations):
    fast, x = compiled(lambda x, i: x[i] * 2, dynamic=True), torch.randn(80, 4)
    with pytest.warns(UserWarning, match="more than 64 sets of sizes.*Pad") as caught:
        for i in [*range(-72, -2)] * 2:
            assert_close(fast(x, i), x[i] * 2)
    assert (len(compilations), len(caught)) == (70, 1)


@pytest.mark.parametrize(
    ("freeze", "rows", "kept"), [(False, 2, 5), (True, 2, 3), (False, 5000, 2)]
)
@torch.no_grad()
def test_weights_and_scratch_memory_limit_the_programs_kept(compilations, freeze, rows, kept):
    model = nn.Sequential(nn.Linear(512, 512), nn.Softmax(0), nn.Linear(512, 1024))
    fast = compiled(model, dynamic=False, freeze=freeze, memory_budget=14 * 2**20)
    for extra in range(5):
        fast(torch.randn(rows + extra, 512))
    alive = [program() is not None for program in compilations]
    assert alive == [False] * (5 - kept) + [True] * kept


def test_graphs_share_one_budget_and_the_least_used_program_goes():
    first, second = (_cache.Cache(4 * _cache._LEAST_BYTES) for _ in range(2))
    for key in "abc":
        first.put(key, key, 0)
    first.get("a")
    for key in "de":
        second.put(key, key, 0)
    assert [*map(first.get, "abc"), *map(second.get, "de")] == ["a", None, "c", "d", "e"]


def test_a_loop_that_exceeds_the_budget_stops_compiling(compilations):
    steps = [compiled(f, memory_budget=0) for f in (lambda x: x + 1, lambda x: x * 2, lambda x: -x)]
    counts = []
    for _ in range(4):
        assert [step(torch.ones(1)).item() for step in steps] == [2, 2, -1]
        counts.append(len(compilations))
    assert counts[1] == counts[3] <= 6


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        (-0.0, torch.float16),
        (-torch.nan, torch.float32),
        (1e-320, torch.float64),
        (1 / 3, torch.bfloat16),
        (2**63 - 1, torch.uint64),
        (-(2**63) + 1, torch.int64),
    ],
)
def test_numbers_keep_their_bits(number, dtype):
    def bits():
        return torch.full((2,), number, dtype=dtype).view(torch.uint8)

    assert_close(compiled(bits)(), bits())


@torch.no_grad()
def test_the_module_and_its_weights_go_without_the_cycle_collector(monkeypatch):
    modules = weakref.WeakSet()
    make = _symbols.Module
    monkeypatch.setattr(_symbols, "Module", lambda s: modules.add(module := make(s)) or module)
    model = nn.Sequential(nn.Embedding(9, 4), nn.Dropout())
    gc.disable()
    try:
        compiled(model, freeze=True)(torch.arange(3))
        assert not modules
    finally:
        gc.enable()


def test_denormals_are_as_in_eager():
    def function(x):
        return x.log(), x * 2, x > 0

    torch.set_num_threads(2)
    fast, x = compiled(function), torch.full([100_000], 1e-40)
    assert_close(fast(x), function(x), atol=0, rtol=1e-6)
    assert fast(x)[0][-1] == pytest.approx(-92.1034)
    torch.set_flush_denormal(True)
    try:
        flushed = fast(x)[1]
    finally:
        torch.set_flush_denormal(False)
    assert not flushed.any() and fast(x)[1].all()


@torch.no_grad()
def test_mutated_buffers_are_not_frozen():
    model = nn.BatchNorm1d(4)
    twin, fast = copy.deepcopy(model), compiled(model, freeze=True)
    for x in torch.randn(3, 8, 4):
        assert_close(fast(x), twin(x))
    assert_close(model.state_dict(), twin.state_dict())


def test_inference_mode():
    with torch.inference_mode():
        model, x = nn.Linear(4, 3), torch.randn(2, 4)
        assert_close(compiled(model, freeze=True)(x), model(x))


@pytest.mark.parametrize(
    "make",
    [lambda: workloads.cnn(8, 16, 16), lambda: workloads.transformer(32, 2, 4, 16)],
    ids=["cnn", "transformer"],
)
def test_training_follows_eager(make):
    model, inputs, labels = make()
    eager = workloads.training_step(copy.deepcopy(model), inputs, labels)
    fast = workloads.training_step(compiled(model), inputs, labels)
    losses, expected = zip(*[(fast(), eager()) for _ in range(50)], strict=True)
    assert losses == pytest.approx(expected, rel=0.01)
    assert losses[-1] < losses[0] / 2


def test_five_lengths_from_one_graph():
    model = workloads.Transformer(vocabulary=50, width=16, layers=1, longest=40)
    fast = compiled(model, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in (7, 12, 3, 33, 20, 7):
            tokens = torch.randint(50, (2, length))
            results = [candidate(tokens) for candidate in (fast, model)]
            gradients = [
                torch.autograd.grad(x.square().mean(), model.parameters()) for x in results
            ]
            assert_close(*results)
            assert_close(*gradients)


def test_numbers_that_change():
    def function(x, count, scale):
        return x[:count] * scale + count, x.shape[0] + count

    fast = compiled(function, dynamic=True)
    for arguments in (
        (torch.randn(9), 4, 0.5),
        (torch.randn(7), 5, 1.5),
        (torch.randn(7), 2, -3.0),
    ):
        assert_close(fast(*arguments), function(*arguments))


def test_a_query_that_sees_no_key():
    def attend(x, mask):
        return nn.functional.scaled_dot_product_attention(x, x, x, mask)

    x, mask = torch.randn(1, 2, 5, 8, requires_grad=True), torch.ones(5, 5).tril(-1).bool()
    results = [candidate(x, mask) for candidate in (compiled(attend), attend)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.sum(), x) for result in results))


def test_dropout_uses_one_mask_forward_and_backward():
    x = torch.ones(100_000, requires_grad=True)
    y = compiled(nn.Dropout(0.25))(x)
    y.sum().backward()
    assert_close(x.grad, y)
    assert (y == 0).float().mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("probability", [0.001, 1])
def test_dropout_keeps_its_rate_in_a_coarse_type(probability):
    y = compiled(nn.Dropout(probability))(torch.ones(10**6, dtype=torch.bfloat16))
    assert (y == 0).float().mean() == pytest.approx(probability, rel=0.15)


def test_distributions_take_tensors_as_parameters():
    def draw(p):
        return p.bernoulli(), torch.empty_like(p).bernoulli_(p[0]), torch.normal(-p, p)

    draws = torch.stack(compiled(draw)(torch.full([100_000], 0.2)))
    assert draws.mean(1).tolist() == pytest.approx([0.2, 0.2, -0.2], abs=0.005)
    assert draws.std(1).tolist() == pytest.approx([0.4, 0.4, 0.2], abs=0.005)


def test_random_numbers_follow_the_seed_and_their_distributions():
    @compiled
    def draw(x):
        return (
            *(torch.rand_like(x), torch.rand_like(x), x.clone().uniform_(2, 6)),
            *(torch.randn_like(x), torch.normal(x + 3, 2), x.clone().exponential_(2)),
            *(
                torch.randint_like(x, 2, 7),
                x.clone().bernoulli_(0.2),
                torch.randperm(len(x)) / len(x),
            ),
        )

    x = torch.zeros(100_000)
    first, second = torch.stack(draw(x)), torch.stack(draw(x))
    torch.manual_seed(0)
    assert torch.equal(torch.stack(draw(x)), first)
    assert first.mean(1).tolist() == pytest.approx([0.5, 0.5, 4, 0, 3, 0.5, 4, 0.2, 0.5], abs=0.03)
    variances = [1 / 12, 1 / 12, 4 / 3, 1, 4, 0.25, 2, 0.16, 1 / 12]
    assert first.var(1).tolist() == pytest.approx(variances, rel=0.03)
    assert_close(torch.cat([first, second]).corrcoef(), torch.eye(18), atol=0.02, rtol=0)


@pytest.mark.parametrize("token", [-1, 10])
def test_an_index_out_of_bounds_raises(token):
    fast = compiled(nn.Embedding(10, 4))
    fast(torch.tensor([0, 9]))
    with pytest.raises(IndexError, match=f"index {token} is out of bounds.* size 10 in aten.embed"):
        fast(torch.tensor([0, token]))


@pytest.mark.parametrize("index", [-6, 5, 2**63 - 1, -(2**63)])
def test_an_index_counts_from_either_end_and_no_further(index):
    fast, x = compiled(lambda x, i: x[i]), torch.arange(5)
    assert fast(x, torch.tensor([-5, 4])).tolist() == [0, 4]
    with pytest.raises(IndexError, match=f"index {index} is"):
        fast(x, torch.tensor([-5, index]))


@pytest.mark.parametrize(
    "write",
    [
        lambda state, row: state.index_put_([torch.tensor([1])], row),
        lambda state, row: state.index_add_(0, torch.tensor([1]), row),
        lambda state, row: state[1:2].copy_(row),
        lambda state, row: state[2].index_copy_(0, torch.tensor([1]), row[0, :1]),
        lambda state, row: state.T[:, ::2].add_(row.T),
        lambda state, row: state.T.index_copy_(1, torch.tensor([1]), row.T),
        lambda state, row: state.T[1:2].copy_(row[:, :3]),
        lambda state, row: state.copy_(state.T.reshape(3, 4).index_add(0, torch.tensor([1]), row)),
        lambda state, row: state.copy_(row),
    ],
)
def test_no_write_follows_a_failed_op(write):
    def step(state, count, table, token):
        write(state, table[token])
        count += 1

    fast, table = compiled(step), torch.randn(5, 4)
    ours, eager = ([torch.ones(3, 4), torch.zeros(())] for _ in range(2))
    for candidate, state in (fast, ours), (step, eager):
        candidate(*state, table, torch.tensor([2]))
        with pytest.raises(IndexError):
            candidate(*state, table, torch.tensor([5]))
    assert_close(ours, eager)


@pytest.mark.parametrize("op", [torch.cumsum, torch.cumprod])
@pytest.mark.parametrize(
    "numbers",
    [[1e30, 1e30, 1e-30, 1e-30], [3e38, 3e38, -3e38], [1e8, 1, -1e8], list(range(59, -1, -1))],
)
def test_running_totals_have_eagers_range_and_precision(op, numbers):
    assert_as_eager(lambda x: op(x, 0), lambda: [torch.tensor(numbers, dtype=torch.float32)])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_a_zero_cancels_finite_factors_of_any_size(dtype):
    rows = torch.full((5, 1000), 3, dtype=dtype)
    rows[:4, 0] = 0
    rows[1:4, -1] = torch.tensor([-3, torch.inf, torch.nan])
    products, whole = compiled(lambda x: (x.prod(1), x[0].prod()))(rows)
    exact = torch.tensor([0, 0, torch.nan, torch.nan, torch.inf], dtype=dtype)
    assert_close(products, exact, equal_nan=True)
    assert products[:2].signbit().tolist() == [False, True]
    assert whole == 0


def test_a_product_does_not_overflow_by_its_grouping():
    assert_as_eager(torch.prod, lambda: [torch.tensor([1e30, 1e-30, 1e30, 1e-30])])


def test_an_assertions_message_stays_text():
    message = 'a "{}" \\ é\n%s'
    with pytest.raises(RuntimeError) as error:
        compiled(lambda x: (torch._assert_async(x > 0, message), x + 1))(torch.zeros(()))
    assert str(error.value) == message


def test_a_mask_must_pick_as_many_places_as_there_are_values():
    fast, values = compiled(lambda x, mask, v: x.index_put([mask], v)), torch.tensor([1.0, 2.0])
    assert fast(torch.zeros(3), torch.tensor([True, False, True]), values).tolist() == [1, 0, 2]
    with pytest.raises(RuntimeError, match="does not pick 2 places"):
        fast(torch.zeros(3), torch.tensor([True, True, True]), values)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (torch.mm, [(2, 2), (2, 2)]),
        (torch.bmm, [(1, 2, 2), (1, 2, 2)]),
        (torch.mv, [(2, 2), (2,)]),
        (torch.addmm, [(2,), (2, 2), (2, 2)]),
        (torch.addmv, [(2,), (2, 2), (2,)]),
        (torch.conv1d, [(1, 2, 4), (2, 2, 3)]),
        (torch.conv1d, [(1, 2, 4), (2, 2, 3), (2,)]),
    ],
)
def test_a_product_of_mixed_types_raises(op, shapes):
    *others, last = map(torch.randn, shapes)
    with pytest.raises(RuntimeError):
        op(*others, last.double())
    with pytest.raises(RuntimeError, match="float64|double\\)"):
        compiled(lambda *operands: op(*operands))(*others, last.double())


def test_autocast_may_mix_the_types_of_a_product():
    with torch.autocast("cpu"):
        assert_as_eager(torch.mm, lambda: [torch.randn(2, 3), torch.randn(3, 2).bfloat16()])


def test_integer_division_by_zero_raises():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda a, b: a // b)(torch.tensor([4, 2]), torch.tensor([2, 0]))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (torch.lgamma, "aten.lgamma"),
        (lambda x: x.to(torch.complex64) * 2, "aten.mul.Tensor on torch.complex64"),
        (lambda x: x[x > 0], "aten.index.Tensor with a size that depends on the data"),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), "cond"),
    ],
)
def test_an_unsupported_op_is_named_or_left_to_eager(function, name):
    def model(x):
        return function(x * 2).abs().sum() + 1

    x = torch.randn(6)
    with pytest.raises(Exception, match=f"Kiln cannot compile .*{name}"):
        compiled(model)(x)
    with pytest.warns(UserWarning, match=f"eager mode: .*{name}"):
        assert_close(compiled(model, fallback=True)(x), model(x))


def test_an_unsupported_case_of_an_op_is_named_or_left_to_eager():
    def beyond(x):
        return x.as_strided([4], [2]) + 1

    x = torch.randn(8)[:4]
    with pytest.raises(kiln.Error, match="aten.as_strided.default where"):
        compiled(beyond)(x)
    with pytest.warns(UserWarning, match="aten.as_strided.default where .* eager mode"):
        assert_close(compiled(beyond, fallback=True)(x), beyond(x))


def test_training_and_mutation_around_eager_ops():
    def model(x, total):
        total += x.detach().sum()
        return torch.linalg.slogdet(x @ x.T + torch.eye(len(x)))[1] * 3

    fast = compiled(model, dynamic=True, fallback=True)
    for size in (3, 5):
        x, totals = torch.randn(size, 4, requires_grad=True), [torch.ones(()), torch.ones(())]
        with warnings.catch_warnings(action="ignore"):
            results = fast(x, totals[0]), model(x, totals[1])
            assert_close(*(torch.autograd.grad(result, x) for result in results))
        assert_close(*results)
        assert_close(*totals)


def test_quantize_freezes_the_weights():
    model, x = nn.Linear(128, 64), torch.randn(3, 128)
    with torch.no_grad():
        error = (compiled(model, quantize="int8")(x) - model(x)).norm() / model(x).norm()
    assert 1e-4 < error < 0.02
    with pytest.raises(Exception, match="'freeze' cannot be False"):
        compiled(torch.cos, quantize="int8", freeze=False)(x)


def test_compile_options_are_passed_on(tmp_path):
    compiled(torch.sin, dump_to=tmp_path)(torch.randn(4))
    assert list(tmp_path.iterdir())
    with pytest.raises(Exception, match="unknown option 'frieze'.*fallback, freeze") as error:
        compiled(torch.cos, frieze=True)(torch.randn(4))
    assert "weights" not in str(error.value)
    with pytest.raises(Exception, match="weights from the model"):
        compiled(torch.cos, weights="w.safetensors")(torch.randn(4))
    assert torch.compile(torch.neg, backend="kiln", mode="max-autotune")(torch.ones(1)) == -1


@torch.no_grad()
def test_the_cache_on_disk_tells_frozen_weights_apart(tmp_path):
    first, second, x = nn.Linear(4, 3), nn.Linear(4, 3), torch.randn(2, 4)
    for model in (first, second, copy.deepcopy(first)):
        assert_close(compiled(model, freeze=True, cache=tmp_path)(x), model(x))
    assert len(list(tmp_path.iterdir())) == 2


def test_calls_from_several_threads():
    def function(x):
        return (x @ x).tanh()

    torch.set_num_threads(3)
    fast, inputs = compiled(function), torch.randn(16, 256, 256) / 16
    fast(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(fast, inputs)), [function(x) for x in inputs])
