"""Programs whose sizes each call chooses."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kiln

SIZED = Path(__file__).parents[1] / "tools/Inputs/sized.hlo"
BOUNDS = {"b": 8, "s": 6}


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def model(x, y):
    return (x * y[:, None]).sum(0), x.T


def specs(jax):
    b, s = jax.export.symbolic_shape("b, s")
    return jax.ShapeDtypeStruct((b, s), np.float32), jax.ShapeDtypeStruct((b,), np.float32)


@pytest.fixture
def exported(jax):
    return jax.export.export(jax.jit(model), platforms=["cpu"])(*specs(jax))


def check(executable, b, s):
    arguments = ramp(b, s), ramp(b)
    for got, want in zip(executable(*arguments), model(*arguments), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("form", ["artifact", "bytes", "text", "file"])
def test_one_program_serves_every_size(exported, form, tmp_path):
    (tmp_path / "m").write_bytes(exported.serialize())
    sources = {
        "bytes": exported.serialize(),
        "text": exported.mlir_module(),
        "file": tmp_path / "m",
    }
    executable = kiln.compile(sources.get(form, exported), bounds=BOUNDS)
    assert executable.bounds == BOUNDS
    assert [(x.shape, x.symbolic_shape) for x in executable.arguments] == [
        ((8, 6), ("b", "s")),
        ((8,), ("b",)),
    ]
    assert "x: float32[b, s]" in repr(executable)
    for b, s in [(3, 2), (3, 2), (8, 6), (1, 1), (0, 4), (2, 0), (2, 6)]:
        check(executable, b, s)


@pytest.mark.parametrize("wrap", ["none", "jax", "kiln"])
def test_export_takes_symbolic_examples(jax, wrap, tmp_path):
    function = {"none": model, "jax": jax.jit(model), "kiln": kiln.jit(model)}[wrap]
    kiln.export(function, *specs(jax), path=tmp_path / "m.so", bounds={"b": 8}, sizes={"s": 3})
    loaded = kiln.load(tmp_path / "m.so")
    assert loaded.arguments[0].symbolic_shape == ("b", 3)
    check(loaded, 5, 3)


def test_save_keeps_or_replaces_the_bounds(exported, tmp_path):
    executable = kiln.compile(exported, bounds=BOUNDS)
    executable.save(tmp_path / "m.pb")
    assert kiln.compile(tmp_path / "m.pb").bounds == BOUNDS
    executable.save(tmp_path / "m.so", bounds={"b": 20}, sizes={"s": 2})
    loaded = kiln.load(tmp_path / "m.so")
    assert loaded.bounds == {"b": 20}
    check(loaded, 20, 2)
    with pytest.raises(kiln.Error, match="no bounds or sizes to replace"):
        kiln.compile(SIZED).save(tmp_path / "n.so", bounds={"batch": 2})


def test_bad_bounds_are_named(jax, exported):
    with pytest.raises(kiln.Error, match=r"\bs\b"):
        kiln.compile(exported, bounds={"b": 8})
    with pytest.raises(ValueError, match=r"bounds\['s'\] is -1"):
        kiln.compile(exported, bounds={"b": 8, "s": -1})
    for bad in ({"b": 1.5}, [8, 6], {0: 8}):
        with pytest.raises(TypeError, match="'sizes' must map names to integers"):
            kiln.compile(exported, sizes=bad)
    with pytest.raises(kiln.Error, match="what jax.export.export makes"):
        kiln.compile(jax.jit(model).lower(*specs(jax)), bounds=BOUNDS)


def test_bad_sizes_are_named_before_anything_is_written(exported):
    executable, out = kiln.compile(exported, bounds=BOUNDS), [np.zeros(2, np.float32), None]
    for arguments, cause in [
        ((ramp(9, 2), ramp(9)), "the size b is 9, but must be from 0 to 8"),
        ((ramp(3, 2), ramp(4)), r"argument 1 \(y\) is 4, but must be b, where b = 3"),
        ((ramp(3), ramp(3)), r"argument 0 \(x\) must have shape \('b', 's'\), not \(3,\)"),
        ((ramp(3, 3), ramp(3)), r"out\[0\] .* must have shape \(3,\), not \(2,\)"),
    ]:
        with pytest.raises(ValueError, match=cause):
            executable(*arguments, out=out)
    assert not out[0].any()
    assert executable(ramp(2, 3).T, ramp(3), out=out)[0] is out[0]
    assert out[0].tolist() == [5, 14]


def test_threads_call_with_sizes_of_their_own(exported):
    executable = kiln.compile(exported, bounds=BOUNDS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: check(executable, i % 9, i % 7), range(400)))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_sum_follows_a_dilation(jax, reverse):
    def spread_and_sum(x):
        return jax.lax.cumsum(jax.lax.pad(x, 0.25, [(2, 1, 1)]), reverse=reverse)

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    model = kiln.compile(jax.export.export(jax.jit(spread_and_sum))(spec), bounds={"n": 20})
    for n in (1, 7, 20):
        x = np.arange(n, dtype=np.float32)
        np.testing.assert_array_equal(model(x), spread_and_sum(x))


def test_a_padded_array_has_its_true_shape():
    step, cache = kiln.compile(SIZED), ramp(2, 2)
    doubled, updated = step(ramp(3, 2), cache)
    np.testing.assert_array_equal(doubled, 2 * ramp(3, 2))
    np.testing.assert_array_equal(updated, ramp(2, 2) + 3)
    np.testing.assert_array_equal(cache, ramp(2, 2))

    assert step(ramp(1, 2), cache, out=[None, cache])[1] is cache
    np.testing.assert_array_equal(cache, ramp(2, 2) + 1)


def test_only_a_padded_result_lends_its_room():
    step = kiln.compile(SIZED)
    _, cache = step(ramp(1, 2), ramp(2, 2))
    assert cache.strides == (12, 4)
    assert step(ramp(2, 2), cache, out=[None, cache])[1] is cache
    np.testing.assert_array_equal(cache, ramp(2, 2) + 3)

    whole = ramp(2, 3)
    step(ramp(1, 2), whole[:, :2], out=[None, whole[:, :2]])
    assert whole.tolist() == [[1, 2, 2], [4, 5, 5]]


def test_a_donated_argument_is_padded(jax):
    spec, _ = specs(jax)
    exported = jax.export.export(jax.jit(lambda x: x + 1, donate_argnums=0))(spec)
    step, state = kiln.compile(exported, bounds=BOUNDS), ramp(2, 3)
    assert step.results[0].alias == 0
    state = step(state)
    np.testing.assert_array_equal(step(state, out=state), ramp(2, 3) + 2)
