"""Passing arrays to an executable, and getting them back."""

import array
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import kiln
from kiln import _dtypes

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Y = X * X


def compile_entry(body, header=""):
    return kiln.compile(f"HloModule m{header}\nENTRY main {{\n{body}\n}}")


def doubling(shape, header=""):
    return compile_entry(f"x = {shape} parameter(0)\nROOT y = {shape} add(x, x)", header)


class Dlpack:
    """Offers an array through DLPack alone."""

    def __init__(self, elements):
        self.__dlpack__ = elements.__dlpack__


class OldDlpack:
    def __init__(self, elements):
        self.__dlpack__ = lambda: elements.__dlpack__()


@pytest.fixture(scope="module")
def sum_and_difference():
    return compile_entry("""
        x = f32[2,3] parameter(0)
        y = f32[2,3] parameter(1)
        sum = f32[2,3] add(x, y)
        difference = f32[2,3] subtract(x, y)
        ROOT both = (f32[2,3], f32[2,3]) tuple(sum, difference)""")


@pytest.fixture(scope="module")
def double():
    return doubling("f32[2,3]", ", input_output_alias={ {}: (0, {}, may-alias) }")


def test_several_results_are_a_tuple(sum_and_difference):
    results = sum_and_difference(X, Y)
    assert type(results) is tuple
    np.testing.assert_array_equal(results, [X + Y, X - Y], strict=True)


def test_one_result_is_an_array_and_none_an_empty_tuple():
    one = compile_entry("x = f32[2,3] parameter(0)\nROOT t = (f32[2,3]) tuple(x)")
    np.testing.assert_array_equal(one(X), X, strict=True)
    assert compile_entry("ROOT t = () tuple()")() == ()


def test_results_are_new_aligned_and_writable(double):
    first, second = double(X), double(Y)
    np.testing.assert_array_equal(first, 2 * X)
    assert not np.shares_memory(first, second)
    assert first.flags.writeable and first.ctypes.data % 64 == 0


def test_signature(double):
    assert double.arguments == (kiln.Buffer("x", (2, 3), np.dtype("float32")),)
    assert double.results == (kiln.Buffer("result", (2, 3), np.dtype("float32"), alias=0),)
    assert repr(double) == "<kiln.Executable (x: float32[2, 3]) -> (float32[2, 3])>"


@pytest.mark.parametrize("name", _dtypes.BY_HLO_NAME)
def test_every_element_type_has_numpys_encoding(name):
    dtype = _dtypes.BY_HLO_NAME[name]
    is_unsigned = name.startswith(("u", "pred", "f8e8m0", "f8e5m3"))
    values = np.array([1, 2] if is_unsigned else [1, -2], np.float32).astype(dtype)
    wide = "c128" if name.startswith("c") else "f64"
    round_trip = compile_entry(f"""
        x = {name}[2] parameter(0)
        wide = {wide}[2] convert(x)
        y = {wide}[2] parameter(1)
        narrow = {name}[2] convert(y)
        ROOT both = ({wide}[2], {name}[2]) tuple(wide, narrow)""")
    expected = values.astype(_dtypes.BY_HLO_NAME[wide])
    widened, narrowed = round_trip(values, expected)
    np.testing.assert_array_equal(widened, expected, strict=True)
    assert narrowed.dtype == dtype and narrowed.tobytes() == values.tobytes()


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Dlpack])
@pytest.mark.parametrize(
    "view",
    [X, np.asfortranarray(X), X[::-1, ::-1], np.tile(X, 2)[:, ::2], np.broadcast_to(X[1], (2, 3))],
)
def test_strided_arguments(double, wrap, view):
    np.testing.assert_array_equal(double(wrap(view)), 2 * view)


def test_misaligned_argument(double):
    np.testing.assert_array_equal(double(misaligned(X)), 2 * X)


def test_standard_buffers():
    assert doubling("f32[2]")(array.array("f", [1, 2])).tolist() == [2, 4]
    assert doubling("u8[2]")(b"\1\2").tolist() == [2, 4]


def test_empty_arrays():
    empty = np.zeros((0, 3), np.float32)
    assert doubling("f32[0,3]")(Dlpack(empty), out=Dlpack(empty.copy())).shape == (0, 3)


def test_scalars():
    double = doubling("f32[]")
    assert [double(value) for value in (2, 1.5, np.float32(4))] == [4, 3, 8]
    assert doubling("bf16[]")(ml_dtypes.bfloat16(3)) == 6
    with pytest.raises(TypeError, match=r"argument 0 \(x\) cannot be a float"):
        doubling("s32[]")(1.5)
    with pytest.raises(ValueError, match=r"argument 0 \(x\).*300"):
        doubling("u8[]")(300)


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Dlpack, OldDlpack])
def test_arrays_pass_without_copies(wrap):
    # The runtime refuses this program unless its argument and its result have one address.
    in_place = doubling("f32[2,3]", ", input_output_alias={ {}: (0, {}, must-alias) }")
    state = X.copy()
    result = in_place(wrap(state), out=wrap(state))
    np.testing.assert_array_equal(state, 2 * X)
    assert np.shares_memory(result, state)


def test_torch_tensors_pass_without_copies():
    torch = pytest.importorskip("torch")
    in_place = doubling("bf16[2,2]", ", input_output_alias={ {}: (0, {}, must-alias) }")
    state = torch.tensor([[1, 2], [3, 4]], dtype=torch.bfloat16)
    assert in_place(state.T).tolist() == [[2, 6], [4, 8]]
    in_place(state, out=state)
    assert state.tolist() == [[2, 4], [6, 8]]


@pytest.mark.parametrize("kind", ["may-alias", "must-alias"])
def test_an_argument_is_kept_unless_it_is_in_out(kind):
    state = X.copy()
    result = doubling("f32[2,3]", f", input_output_alias={{ {{}}: (0, {{}}, {kind}) }}")(state)
    np.testing.assert_array_equal([state, result], [X, 2 * X])


def test_out_may_leave_results_to_allocate(sum_and_difference):
    target = np.empty_like(X)
    total, difference = sum_and_difference(X, Y, out=[None, target])
    assert difference is target
    np.testing.assert_array_equal([total, target], [X + Y, X - Y])


def test_a_result_keeps_its_dlpack_memory_alive_and_then_lets_go(double):
    target = np.empty_like(X)
    watch = weakref.ref(target)
    result = double(X, out=Dlpack(target))
    del target
    gc.collect()
    assert watch() is not None
    del result
    assert watch() is None


def test_calls_leak_no_references(double):
    argument, target = X.copy(), np.empty_like(X)
    watched = [argument, target, double.results[0].dtype]
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        double(argument), double(Dlpack(argument), out=target)
    assert [sys.getrefcount(each) for each in watched] == before


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (Y.T, ValueError, r"must have shape \(2, 3\), not \(3, 2\)"),
        (Y.ravel(), ValueError, r"must have shape \(2, 3\), not \(6,\)"),
        (1.0, ValueError, r"must have shape \(2, 3\), not \(\)"),
        (Y.astype(np.float64), TypeError, "must have dtype float32, not float64"),
        (Y.astype(">f4"), TypeError, "must have dtype float32, not >f4"),
        (Dlpack(Y.astype(np.int32)), TypeError, "must have dtype float32, not int32"),
        (Y.tolist(), TypeError, "cannot be a list"),
        (None, TypeError, "cannot be a NoneType"),
        (type("Odd", (), {"__dlpack__": lambda self: 1})(), TypeError, "cannot be a Odd"),
    ],
)
def test_errors_name_the_argument(sum_and_difference, y, error, message):
    with pytest.raises(error, match=r"argument 1 \(y\) " + message):
        sum_and_difference(X, y)


def test_wrong_counts(sum_and_difference):
    with pytest.raises(TypeError, match="takes 2 arguments, not 1"):
        sum_and_difference(X)
    with pytest.raises(TypeError, match="out needs 2 entries, not 1"):
        sum_and_difference(X, Y, out=np.empty_like(X))


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Dlpack])
def test_out_must_be_usable_as_it_is(double, wrap):
    frozen = X.copy()
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match=r"out\[0\] \(result\) is read-only"):
        double(X, out=wrap(frozen))
    with pytest.raises(ValueError, match=r"out\[0\] \(result\) must be C-contiguous"):
        double(X, out=wrap(np.asfortranarray(X)))


def test_out_may_overlap_only_an_aliased_argument(sum_and_difference):
    x = X.copy()
    with pytest.raises(kiln.Error, match="overlap"):
        sum_and_difference(x, Y, out=[x, None])
    np.testing.assert_array_equal(x, X)


def test_threads_share_an_executable():
    # The first product lives in the context's scratch memory, which calls must not share.
    cube = compile_entry("""
        x = f32[64,64] parameter(0)
        xx = f32[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        ROOT y = f32[64,64] dot(xx, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}""")

    def check(seed):
        x = np.random.default_rng(seed).integers(-3, 4, (64, 64)).astype(np.float32)
        expected = x @ x @ x
        return all(np.array_equal(cube(x), expected) for _ in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check, range(8)))


def test_a_call_releases_the_gil(double):
    # With no forced switches, the other thread can run only while a call has released the GIL.
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    target = np.empty_like(X)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        for _ in range(10_000_000):
            double(X, out=target)
            if has_run.is_set():
                break
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()
