"""Seeded JAX programs whose sizes are symbols. One program can be traced for any sizes."""

import random
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

OPS = []
LARGEST = 400_000  # Elements of one array at the bounds.
WIDTHS = (1, 2, 3, 5, 8, 16, 24, 33, 64, 100)


def op(weight=1, exact=False, needs_exact=False):
    """An op takes the random source and an array, and gives a function of that array and others.

    An exact op does not round. One that jumps, such as argmax, needs an operand that is exact.
    """

    def register(make):
        OPS.extend([(make, exact, needs_exact)] * weight)

    return register


def is_symbolic(size):
    return not isinstance(size, int)


def axis_of(r, x):
    symbolic = [d for d, size in enumerate(x.shape) if is_symbolic(size)]
    return r.choice(symbolic) if symbolic and r.random() < 0.7 else r.randrange(x.ndim)


def weights(r, *shape):
    values = np.random.default_rng(r.randrange(2**32)).normal(size=shape)
    return (values / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)


def along(x, axis, index):
    return x[(slice(None),) * axis + (index,)]


def positions(x, axis):
    return lax.broadcasted_iota(jnp.int32, x.shape, axis)


@op(2)
def unary(r, x):
    f = r.choice(
        [jnp.tanh, jax.nn.gelu, jax.nn.relu, jnp.sin, jax.nn.sigmoid, lambda y: y * 0.5 + 1]
    )
    return lambda x, _: f(x)


@op(3)
def binary(r, x):
    f = r.choice([jnp.add, jnp.subtract, jnp.maximum, lambda a, b: a * jnp.tanh(b)])
    return lambda x, y: f(x, y)


@op()
def outer(r, x):
    return lambda x, y: x[..., None] - y.sum(tuple(range(1, y.ndim))) / 8


@op(3, exact=True)
def transpose(r, x):
    order = r.sample(range(x.ndim), x.ndim)
    return lambda x, _: x.transpose(order)


@op(3, exact=True)
def merge(r, x):
    d = r.randrange(x.ndim - 1)
    return lambda x, _: x.reshape(*x.shape[:d], x.shape[d] * x.shape[d + 1], *x.shape[d + 2 :])


@op(2, exact=True)
def reshape_like(r, x):
    d = r.randrange(x.ndim)
    swaps = r.random() < 0.3
    if swaps:
        return lambda x, _: x.reshape(x.shape[::-1])
    assert x.shape[d] % 2 == 0
    return lambda x, _: x.reshape(*x.shape[:d], x.shape[d] // 2, 2, *x.shape[d + 1 :])


@op(2)
def flat_layer(r, x):
    w, bias = weights(r, x.shape[-1], width := r.choice(WIDTHS)), weights(r, width)

    def layer(x, _):
        rows = x.reshape(np.prod(np.array(x.shape[:-1], object)), x.shape[-1])
        return jnp.tanh(rows @ w + bias).reshape(*x.shape[:-1], width)

    return layer


@op(4)
def layer(r, x):
    w = weights(r, x.shape[-1], r.choice((*WIDTHS, 200, 500)))
    return lambda x, _: x @ w


@op(3)
def product(r, x):
    count = r.randint(1, max(x.ndim - 1, 1))
    batch = r.sample(range(x.ndim), r.randint(0, x.ndim - count))
    rest = [d for d in range(x.ndim) if d not in batch]
    summed = r.sample(rest, count)
    return lambda x, y: jnp.tanh(lax.dot_general(x, y, ((summed, summed), (batch, batch))) / 64)


@op(3)
def attention(r, x):
    causal = r.random() < 0.4

    def attend(x, y):
        scores = jnp.einsum("...qd,...kd->...qk", x, y) / 8
        if causal:
            seen = positions(scores, scores.ndim - 1) <= positions(scores, scores.ndim - 2)
            scores = jnp.where(seen, scores, -1e9)
        return jax.nn.softmax(scores) @ y

    return attend


@op(4)
def reduce(r, x):
    axes = tuple({axis_of(r, x), axis_of(r, x)} if r.random() < 0.3 else {axis_of(r, x)})
    keep = r.random() < 0.5
    f = r.choice(
        [
            lambda x, **k: jnp.tanh(jnp.sum(x, **k) / 16),
            lambda x, **k: jnp.max(x, initial=-3.0, **k),
            lambda x, **k: jnp.nan_to_num(jnp.mean(x, **k)),
            lambda x, **k: jnp.prod(1 + jnp.tanh(x) / 1000, **k),
        ]
    )
    return lambda x, _: f(x, axis=axes, keepdims=keep)


@op(3)
def normalise(r, x):
    axis, soft = axis_of(r, x), r.random() < 0.5
    if soft:
        return lambda x, _: jax.nn.softmax(x, axis)
    return lambda x, _: (
        (x - x.mean(axis, keepdims=True)) * lax.rsqrt(x.var(axis, keepdims=True) + 1)
    )


@op(needs_exact=True, exact=True)
def places(r, x):
    axis, f = axis_of(r, x), r.choice([jnp.argmax, jnp.argmin, jnp.argsort])
    return lambda x, _: f(x, axis).astype(jnp.float32) / 64


@op(exact=True)
def order(r, x):
    axis, k = axis_of(r, x), r.choice([0, 1, 3])
    if k:
        return lambda x, _: lax.top_k(x, jax.core.min_dim(k, x.shape[-1]))[0]
    return lambda x, _: jnp.sort(x, axis)


@op(2)
def cumulative(r, x):
    axis, reverse = axis_of(r, x), r.random() < 0.3
    f = r.choice([lax.cumsum, lax.cummax])
    assert all(size >= 1 for size in x.shape)  # JAX cannot export it otherwise.
    return lambda x, _: jnp.tanh(f(x, axis, reverse) / 16)


@op(4, exact=True)
def take_slice(r, x):
    axis = axis_of(r, x)
    ends = r.choice([(1, None), (None, -1), (None, None), (2, -1), (-3, None), (None, 4)])
    index = slice(*ends, r.choice([1, 1, 2, 3, -1]))
    return lambda x, _: along(x, axis, index)


@op(exact=True)
def half(r, x):
    axis = axis_of(r, x)
    return lambda x, _: lax.slice_in_dim(x, x.shape[axis] // 2, x.shape[axis], axis=axis)


@op(exact=True)
def one(r, x):
    axis, index = axis_of(r, x), r.choice([0, -1])
    return lambda x, _: along(x, axis, index)


@op(2, exact=True)
def pad(r, x):
    axis, interior = axis_of(r, x), r.choice([0, 0, 1])
    low, high = (r.choice([lambda n: 0, lambda n: 2, lambda n: n, lambda n: -n % 4]) for _ in "lh")

    def padded(x, _):
        amounts = [(0, 0, 0)] * x.ndim
        amounts[axis] = (low(x.shape[axis]), high(x.shape[axis]), interior)
        return lax.pad(x, 0.25, amounts)

    return padded


@op(3, exact=True)
def concatenate(r, x):
    axis, count = axis_of(r, x), r.choice([2, 3])
    return lambda x, y: jnp.concatenate([x, y, x][:count], axis)


@op(exact=True)
def move(r, x):
    axis, f = axis_of(r, x), r.choice([jnp.flip, lambda x, axis: jnp.roll(x, 2, axis)])
    return lambda x, _: f(x, axis)


@op(2, exact=True)
def gather(r, x):
    axis, other, mode = axis_of(r, x), axis_of(r, x), r.choice(["clip", "fill"])

    def take(x, _):
        return jnp.take(x, jnp.arange(x.shape[other]) * 7 % 11, axis, mode=mode, fill_value=0.5)

    def take_along(x, _):
        return jnp.take_along_axis(x, positions(x, other) // 2, axis, mode="clip")

    return r.choice([take, take_along])


@op(2)
def scatter(r, x):
    axis = axis_of(r, x)

    def add(x, y):
        index = (slice(None),) * axis + (jnp.arange(x.shape[axis]) * 5 % 13,)
        return jnp.tanh(x.at[index].add(y, mode="drop"))

    return add


@op(2, exact=True)
def update(r, x):
    axis, start = axis_of(r, x), r.choice([0, 1, 5])

    def write(x, y):
        part = lax.slice_in_dim(y, 0, y.shape[axis] // 2, axis=axis)
        return lax.dynamic_update_slice_in_dim(x, part, start, axis)

    def read(x, _):
        return lax.dynamic_slice_in_dim(x, jnp.int32(start), x.shape[axis] // 2, axis)

    return r.choice([write, read])


@op(3)
def write_slice(r, x):
    axis, other = axis_of(r, x), axis_of(r, x)

    def shift(x, y):
        later, earlier = ((slice(None),) * axis + (s,) for s in (slice(1, None), slice(None, -1)))
        return x.at[later].set(y[earlier])

    def gradient_of_half(x, y):
        def half(z):
            return jnp.sin(along(along(z, axis, slice(z.shape[axis] // 2)), other, slice(1, None)))

        return jax.grad(lambda z: half(z).sum())(x)

    def each_at_its_own_place(x, y):
        write = jax.vmap(lambda z, part, i: lax.dynamic_update_slice_in_dim(z, part, i, 0))
        return write(x, y[:, : y.shape[1] // 2], jnp.arange(x.shape[0]))

    return r.choice([shift, gradient_of_half, each_at_its_own_place])


@op(3)
def convolve(r, x):
    spatial = x.ndim - 2
    taps = [r.choice([1, 2, 3, 5]) for _ in range(spatial)]
    strides = [r.choice([1, 1, 2]) for _ in range(spatial)]
    padding, groups = r.choice(["SAME", "VALID"]), r.choice([1, 1, x.shape[-1]])
    w = weights(r, *taps, x.shape[-1] // groups, groups if groups > 1 else r.choice(WIDTHS))
    letters = "HWD"[:spatial]
    numbers = (f"N{letters}C", f"{letters}IO", f"N{letters}C")
    return lambda x, _: lax.conv_general_dilated(
        x, w, strides, padding, dimension_numbers=numbers, feature_group_count=groups
    )


@op(2)
def pool(r, x):
    window, strides, axis = [1] * x.ndim, [1] * x.ndim, axis_of(r, x)
    window[axis], strides[axis] = r.choice([2, 3]), r.choice([1, 2])
    start, f = r.choice([(0.0, lax.add), (-np.inf, lax.max)])
    padding = r.choice(["SAME", "VALID"])
    return lambda x, _: lax.reduce_window(x, start, f, window, strides, padding)


@op(2)
def scan(r, x):
    reverse = r.random() < 0.3

    def step(state, row):
        return (jnp.tanh(state * 0.5 + row),) * 2

    return lambda x, _: lax.scan(step, jnp.zeros(x.shape[1:]), x, reverse=reverse)[1]


@op()
def loop(r, x):
    axis = axis_of(r, x)
    return lambda x, y: lax.fori_loop(0, 3, lambda i, z: jax.nn.softmax(z + y, axis) + i, x)


@op()
def branch(r, x):
    axis = axis_of(r, x)

    def choose(x, y):
        is_odd = jnp.asarray(x.shape[axis]) % 2 == 1
        return lax.cond(is_odd, lambda: jnp.flip(x, axis) + y, lambda: jnp.tanh(x))

    return choose


@op()
def sizes_as_values(r, x):
    axis = axis_of(r, x)
    return lambda x, _: x + positions(x, axis) / (jnp.asarray(x.shape[axis]) + 1)


@op(3, exact=True)
def own_mask(r, x):
    axis, fill = axis_of(r, x), r.choice([0.0, 0.0, 0.5])
    return lambda x, _: jnp.where(positions(x, axis) < x.shape[axis] * 2 // 3, x, fill)


@op()
def invariant(r, x):
    w = weights(r, x.shape[-1], x.shape[-1])
    return lambda x, y: lax.fori_loop(0, 3, lambda i, z: z / 2 + jnp.tanh(y @ w), x)


@op()
def spectrum(r, x):
    assert not is_symbolic(x.shape[-1])
    return lambda x, _: jnp.abs(jnp.fft.rfft(x)) / 8


@op()
def solve(r, x):
    assert x.ndim > 2 and not is_symbolic(x.shape[-1])
    eye = np.eye(x.shape[-1], dtype=np.float32)
    return lambda x, _: jnp.linalg.cholesky(jnp.tanh(x.mT @ x) / (2 * len(eye)) + eye)


@op()
def solve_for_each(r, x):
    matrix = np.eye(x.shape[-1], dtype=np.float32) * 4 + weights(r, x.shape[-1], x.shape[-1])
    return lambda x, _: jnp.vectorize(jnp.linalg.solve, signature="(k,k),(k)->(k)")(matrix, x)


@op()
def gradient(r, x):
    w = weights(r, x.shape[-1], r.choice(WIDTHS))
    return lambda x, _: jnp.tanh(jax.grad(lambda w: jnp.tanh(x @ w).sum())(w) / 64)


@op(needs_exact=True, exact=True)
def integers(r, x):
    axis = axis_of(r, x)
    return lambda x, _: ((x * 9).astype(jnp.int8).sum(axis, dtype=jnp.int32) % 7).astype(
        jnp.float32
    )


@dataclass(eq=False)
class Program:
    bounds: dict
    specs: list  # Of the arguments, with symbols.
    steps: list  # A function, and the numbers of its two operands.
    results: list

    def __call__(self, *arguments):
        values = list(arguments)
        for function, first, second in self.steps:
            values.append(function(values[first], values[second]))
        return [values[i] for i in self.results]

    def shapes_at(self, sizes):
        return [evaluate(spec.shape, sizes) for spec in self.specs]


def evaluate(shape, sizes):
    functions = {"floordiv": int.__floordiv__, "mod": int.__mod__, "min": min, "max": max}
    return tuple(eval(str(size).replace("^", "**"), functions, sizes) for size in shape)


def generate(seed):
    r = random.Random(seed)
    bounds = {"n": r.choice([7, 40, 130, 300, 1200]), "b": r.choice([1, 3, 8, 20])}
    n, b = jax.export.symbolic_shape("n, b")
    width, heads = r.choice(WIDTHS), r.choice([2, 3, 4])
    shape = r.choice(
        [
            (n,),
            (n, width),
            (width, n),
            (b, n, width),
            (b, n),
            (b, heads, n, width),
            (heads, n, width),
        ]
        + [(b, n, width), (b, width, n), (n, b, width), (b, n, heads, width)]
    )
    if b not in shape:
        del bounds["b"]
    shapes = [shape, r.choice([shape, shape, (2 * n + 1, width), (n, n)])]
    values = [jax.ShapeDtypeStruct(each, np.float32) for each in shapes]
    program, exact = Program(bounds, list(values), [], []), [True, True]
    for _ in range(60):
        if len(program.steps) == 3 + seed % 8:
            break
        make, keeps_exact, needs_exact = r.choice(OPS)
        first = len(values) - 1 if r.random() < 0.7 else r.randrange(len(values))
        second = r.choice([i for i, x in enumerate(values) if x.shape == values[first].shape])
        if needs_exact and not exact[first]:
            continue
        try:
            function = make(r, values[first])
            value = jax.eval_shape(function, values[first], values[second])
        except Exception:  # The op does not suit this shape.
            continue
        if (
            0 < value.ndim <= 5
            and 0 < np.prod(evaluate(value.shape, bounds), dtype=float) <= LARGEST
        ):
            program.steps.append((function, first, second))
            values.append(value)
            exact.append(keeps_exact and exact[first] and exact[second])
    used = {i for _, *operands in program.steps for i in operands}
    program.results = [i for i in range(2, len(values)) if i not in used or r.random() < 0.1] or [0]
    return program
