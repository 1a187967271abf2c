"""For sweep.py: programs of the kinds that users reported slow in other compilers.

Each builder gives (function, arguments, the same in NumPy or SciPy, or None).
"""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.signal
import scipy.sparse
from jax import lax

f16, f32, f64, i32, u32, c64, c128 = (
    np.float16,
    np.float32,
    np.float64,
    np.int32,
    np.uint32,
    np.complex64,
    np.complex128,
)
PROGRAMS = {}


def speed(n):
    def register(build):
        PROGRAMS[build.__name__] = lambda: build(n)
        return build

    return register


def noise(*shape):
    return np.random.default_rng(shape[0]).random(shape, f32)


def cplx(re, im, dtype=c64):
    return (re + 1j * im).astype(dtype)


def normal(*shape, dtype=f32):
    return np.random.default_rng(len(shape) + shape[0]).standard_normal(shape).astype(dtype)


def sparse_matrix(n, per_row=12):
    g = np.random.default_rng(6)
    m = scipy.sparse.csr_matrix(
        (noise(n * per_row), g.integers(0, n, n * per_row), np.arange(n + 1) * per_row), (n, n)
    )
    m.sum_duplicates()
    return m


@speed(1_000_000)
def sort_long_vector(n):
    return jnp.sort, (normal(n),), np.sort


@speed(1000)
def sort_medium_rows(n):
    return jnp.sort, (normal(500, n),), np.sort


@speed(500_000)
def argsort_nearly_sorted_cells(n):
    x = (np.arange(n) // 8 + (noise(n) > 0.99) * 3).astype(i32)
    return jnp.argsort, (x,), lambda x: np.argsort(x, kind="stable")


@speed(1_000_001)
def median_of_long_vector(n):
    return jnp.median, (normal(n),), np.median


@speed(200_000)
def partition_at_large_k(n):
    return (
        lambda x: lax.top_k(x, n // 10)[0],
        (normal(n),),
        lambda x: -np.sort(np.partition(-x, n // 10)[: n // 10]),
    )


@speed(200_000)
def convolve_with_long_filter(n):
    return (
        lambda x, h: jnp.convolve(x, h, "same"),
        (normal(n, dtype=f64), normal(501, dtype=f64)),
        lambda x, h: np.convolve(x, h, "same"),
    )


@speed(96)
def convolve_image_with_itself(n):
    return (
        lambda x: jax.scipy.signal.convolve(x, x, "same", "direct"),
        (normal(n, n),),
        lambda x: scipy.signal.convolve(x, x, "same", "direct"),
    )


@speed(1000)
def scatter_rows_into_triangles(n):
    r, c = np.tril_indices(48)

    def ref(t):
        out = np.zeros((n, 48, 48), f32)
        out[:, r, c] = t
        return out

    return lambda t: jnp.zeros((n, 48, 48)).at[:, r, c].add(t), (noise(n, len(r)),), ref


@speed(1_000_000)
def histogram_of_long_vector(n):
    edges = np.linspace(0, 1, 65, dtype=f32)
    return (
        lambda x, e: jnp.histogram(x, e)[0],
        (noise(n), edges),
        lambda x, e: np.histogram(x, e)[0],
    )


@speed(200)
def cumsum_down_leading_axis(n):
    return lambda x: jnp.cumsum(x, 0), (normal(n, 60, 40, 3, dtype=f64),), lambda x: np.cumsum(x, 0)


@speed(50_000)
def gamma_samples(n):
    return lambda a: jax.random.gamma(jax.random.key(1), a), (noise(n) * 3,), None


@speed(50_000)
def poisson_samples(n):
    return lambda a: jax.random.poisson(jax.random.key(1), a), (noise(n) * 30,), None


@speed(20)
def transpose_of_many_short_axes(n):
    order = np.random.default_rng(3).permutation(n)
    return (
        lambda x: x.transpose(order),
        (normal(*[2] * n, dtype=f64),),
        lambda x: x.transpose(order).copy(),
    )


@speed(64)
def einsum_with_inner_batch_axes(n):
    return (
        lambda a, b: jnp.einsum("ipqc,jpqc->ijpq", a, b),
        (normal(n, 16, 16, 3), normal(2 * n, 16, 16, 3)),
        lambda a, b: np.einsum("ipqc,jpqc->ijpq", a, b, optimize=True).copy(),
    )


@speed(16)
def transposed_conv3d_gradient(n):
    def loss(w, x):
        return (
            lax.conv_transpose(
                x, w, (2, 2, 2), "SAME", dimension_numbers=("NDHWC", "DHWIO", "NDHWC")
            )
            ** 2
        ).sum()

    return jax.grad(loss, (0, 1)), (normal(3, 3, 3, 32, 1), normal(1, n, n, n, 32)), None


@speed(512)
def per_example_conv_gradients(n):
    def loss(w, x):
        return jnp.tanh(lax.conv(x[None], w, (1, 1), "SAME")).sum()

    return jax.vmap(jax.grad(loss), (None, 0)), (normal(4, 2, 3, 3), normal(n, 2, 8, 8)), None


@speed(20_000)
def solve_many_3x3(n):
    return (
        jnp.linalg.solve,
        (normal(n, 3, 3) + 9 * np.eye(3, dtype=f32), normal(n, 3, 1)),
        np.linalg.solve,
    )


@speed(2000)
def solve_many_12x12(n):
    return (
        jnp.linalg.solve,
        (normal(n, 12, 12) + 30 * np.eye(12, dtype=f32), normal(n, 12, 1)),
        np.linalg.solve,
    )


@speed(700)
def solve_positive_definite(n):
    a = normal(n, n)
    return (
        lambda a, b: jax.scipy.linalg.solve(a, b, assume_a="pos"),
        (a @ a.T + n * np.eye(n, dtype=f32), normal(n, 10)),
        lambda a, b: scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(a, check_finite=False), b, check_finite=False
        ),
    )


@speed(400)
def integer_matmul(n):
    x = (normal(n, n) * 5).astype(i32)
    return jnp.matmul, (x, x.T.copy()), None


@speed(400)
def complex_matmul(n):
    x = cplx(normal(n, n), normal(n, n).T, c128)
    return jnp.matmul, (x, x.T.copy()), np.matmul


@speed(512)
def f64_matmul(n):
    return jnp.matmul, (normal(n, n, dtype=f64), normal(n, n, dtype=f64)), np.matmul


@speed(100)
def gradient_of_many_dynamic_slices(n):
    def loss(table, at):
        return sum(jnp.sin(lax.dynamic_slice(table, (at[k], 0), (1, 64))).sum() for k in range(n))

    def ref(table, at):
        g = np.zeros_like(table)
        np.add.at(g, at, np.cos(table[at]))
        return g

    return jax.grad(loss), (normal(4000, 64), np.arange(n, dtype=i32) * 37), ref


@speed(200)
def gradient_of_lookups_in_a_scan(n):
    ids = np.random.default_rng(2).integers(0, 8000, (n, 4)).astype(i32)

    def ref(table, ids):
        g = np.zeros_like(table)
        np.add.at(g, ids.ravel(), np.cos(table[ids.ravel()]))
        return g

    return (
        jax.grad(
            lambda t, ids: lax.scan(lambda s, i: (s + jnp.sin(t[i]).sum(), None), f32(0), ids)[0]
        ),
        (normal(8000, 32), ids),
        ref,
    )


@speed(100_000)
def gradient_of_complex_lookup(n):
    ids = np.random.default_rng(2).integers(0, 5000, n).astype(i32)
    return (
        jax.grad(lambda z, i: (jnp.abs(z[i]) ** 2).sum()),
        (cplx(normal(5000), noise(5000)), ids),
        None,
    )


@speed(1500)
def divide_one_column(n):
    def ref(x):
        y = x.copy()
        y[:, 5] /= 3
        return y

    return lambda x: x.at[:, 5].divide(3.0), (noise(n, n),), ref


@speed(20_000)
def csr_times_vector(n):
    from jax.experimental.sparse import BCSR

    m = sparse_matrix(n)
    return (
        lambda d, i, p, v: BCSR((d, i, p), shape=(n, n)) @ v,
        (m.data, m.indices, m.indptr, normal(n)),
        lambda d, i, p, v: m @ v,
    )


@speed(300)
def gmres_on_dense_matrix(n):
    a = normal(n, n) / f32(n**0.5) + f32(1.5) * np.eye(n, dtype=f32)
    return (
        lambda a, b: jax.scipy.sparse.linalg.gmres(a, b, tol=1e-5, restart=40)[0],
        (a, normal(n)),
        None,
    )


@speed(32)
def ragged_dot_of_many_groups(n):
    def ref(x, w, sizes):
        return np.concatenate(
            [p @ m for p, m in zip(np.split(x, np.cumsum(sizes)[:-1]), w, strict=False)]
        )

    return lax.ragged_dot, (normal(n * 32, 128), normal(n, 128, 128), np.full(n, 32, i32)), ref


@speed(96)
def sum_of_squared_differences(n):
    def both(m, x):
        return sum((m.diff(x, axis=d) ** 2).sum() for d in range(3))

    return lambda x: both(jnp, x), (normal(n, n, n),), lambda x: both(np, x)


@speed(300_000)
def points_times_3x3(n):
    return jnp.matmul, (normal(n, 3), normal(3, 3)), np.matmul


@speed(60)
def gathered_complex_phase_sum(n):
    i, j = np.random.default_rng(7).integers(0, n, (2, 100)).astype(i32)

    def both(m, a, c, i, j):
        return (a[:, i] * a[:, j] * m.exp(1j * (c[:, j] - c[:, i]))).sum(0)

    return (
        lambda *a: both(jnp, *a),
        (normal(40, n, 100), noise(40, n, 100), i, j),
        lambda *a: both(np, *a),
    )
