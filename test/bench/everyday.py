"""Short programs as NumPy, SciPy and JAX users write them, for sweep.py.

PROGRAMS maps a name to (function, input makers...).
"""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from arrays import ascending, c64, f32, f64, ints, positive_definite, unit
from jax import lax, nn, random

bf16 = jnp.bfloat16


def conv(x, w, stride=1, layout=("NHWC", "HWIO", "NHWC"), **more):
    return lax.conv_general_dilated(
        x, w, (stride,) * (x.ndim - 2), "SAME", dimension_numbers=layout, **more
    )


def grad(fn, argnums=0):
    return jax.grad(lambda *a: jnp.sin(fn(*a)).sum(), argnums)


def attend(q, k, v, **more):
    return nn.dot_product_attention(q, k, v, **more)


def turn(u, v):
    return jnp.concatenate(
        [
            (u[0] * v[0] - (u[1:] * v[1:]).sum(0))[None],
            u[0] * v[1:] + v[0] * u[1:] + jnp.cross(u[1:], v[1:], axis=0),
        ]
    )


def contact_jacobians(dofs, here, there, frames):
    def jacobian(point):
        return dofs[:, 3:] + jnp.cross(dofs[:, :3], point)

    return jax.vmap(lambda a, b, frame: frame @ (jacobian(b) - jacobian(a)).T)(here, there, frames)


def conjugate_gradient(b):
    def laplace(u):
        return 5 * u - sum(jnp.roll(u, s, a) for s in (1, -1) for a in (0, 1))

    return jsp.sparse.linalg.cg(laplace, b, maxiter=20, tol=0)[0]


def mandelbrot(c):
    def point(c):
        return lax.while_loop(
            lambda s: (s[1] < 40) & (abs(s[0]) < 2), lambda s: (s[0] ** 2 + c, s[1] + 1), (c, 0)
        )[1]

    return jax.vmap(point)(c)


def forest(x, feature, threshold, leaf):
    def tree(x, feature, threshold, leaf):
        return leaf[
            lax.fori_loop(0, 8, lambda _, n: 2 * n + 1 + (x[feature[n]] > threshold[n]), 0) - 255
        ]

    return jax.vmap(lambda x: jax.vmap(tree, (None, 0, 0, 0))(x, feature, threshold, leaf).sum())(x)


def adam(w, g, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


def kmeans_step(x, centres):
    nearest = ((x[:, None] - centres) ** 2).sum(-1).argmin(1)
    return (
        jax.ops.segment_sum(x, nearest, len(centres))
        / (1 + jnp.bincount(nearest, length=len(centres)))[:, None]
    )


def edit_distance(a, b):
    def row(above, letter):
        best = jnp.minimum(above[1:] + 1, above[:-1] + (b != letter))
        _, rest = lax.scan(lambda left, x: (jnp.minimum(left + 1, x),) * 2, above[0] + 1, best)
        return jnp.concatenate([above[:1] + 1, rest]), None

    return lax.scan(row, jnp.arange(len(b) + 1), a)[0][-1]


def nibbles(x, packed, scales):
    weights = (
        jnp.stack([packed & 15, packed >> 4], -1).reshape(*scales.shape, 32).astype(np.float32) - 8
    )
    return x @ (weights * scales[..., None]).reshape(len(packed), -1).T


def mlp(x, *weights):
    for w in weights:
        x = jnp.tanh(x @ w)
    return x


PROGRAMS = {
    "product.gram_tall": (lambda x: x.T @ x, f32(200_000, 24)),
    "product.f64": (jnp.matmul, f64(600, 600), f64(600, 600)),
    "product.complex": (jnp.matmul, c64(384, 384), c64(384, 384)),
    "product.int32": (jnp.matmul, ints(9, 384, 384), ints(9, 384, 384)),
    "product.bf16": (jnp.matmul, f32(256, 1024, dtype=bf16), f32(1024, 1024, dtype=bf16)),
    "product.vector_matrix": (jnp.matmul, f32(3000), f32(3000, 3000)),
    "product.four_rows_transposed": (lambda x, w: x @ w.T, f32(4, 2048), f32(4096, 2048)),
    "product.batched_3x3": (jnp.matmul, f32(100_000, 3, 3), f32(100_000, 3, 3)),
    "product.batched_matvec": (
        lambda a, x: jnp.einsum("bij,bj->bi", a, x),
        f32(2000, 40, 40),
        f32(2000, 40),
    ),
    "product.tensor_network": (
        lambda a, b: jnp.einsum("abcd,dbef->feca", a, b),
        f32(24, 20, 28, 16),
        f32(16, 20, 22, 26),
    ),
    "product.int4_blocks": (
        nibbles,
        f32(1, 2048),
        ints(256, 4096, 1024, dtype=np.uint8),
        unit(4096, 64),
    ),
    "product.experts": (
        lambda x, w, pick: jnp.einsum("td,tdh->th", x, w[pick]),
        f32(16, 256),
        f32(8, 256, 512),
        ints(8, 16),
    ),
    "product.ragged": (
        lambda x, w: lax.ragged_dot(x, w, jnp.full(16, 32)),
        f32(512, 256),
        f32(16, 256, 256),
    ),
    "conv.fir_filter": (lambda x, h: jnp.convolve(x, h, "same"), f32(300_000), f32(129)),
    "conv.one_channel_image": (
        lambda x, k: jsp.signal.convolve2d(x, k, "same"),
        f32(720, 1280),
        f32(7, 7),
    ),
    "conv.volume": (
        lambda x, w: conv(x, w, layout=("NDHWC", "DHWIO", "NDHWC")),
        f32(1, 24, 24, 24, 16),
        f32(3, 3, 3, 16, 32),
    ),
    "conv.grouped": (
        lambda x, w: conv(x, w, feature_group_count=32),
        f32(1, 56, 56, 128),
        f32(3, 3, 4, 128),
    ),
    "conv.dilated_1d": (
        lambda x, w: conv(x, w, layout=("NCW", "OIW", "NCW"), rhs_dilation=(16,)),
        f32(1, 64, 8000),
        f32(64, 64, 3),
    ),
    "conv.depthwise_gradient": (
        grad(lambda x, w: conv(x, w, feature_group_count=96), (0, 1)),
        f32(4, 28, 28, 96),
        f32(5, 5, 1, 96),
    ),
    "attention.gradient": (
        grad(lambda *a: attend(*a, is_causal=True), (0, 1, 2)),
        *[f32(1, 512, 4, 64)] * 3,
    ),
    "attention.decode": (
        lambda q, k, v, n: attend(q, k, v, key_value_seq_lengths=n + 200),
        f32(1, 1, 16, 64),
        *[f32(1, 4096, 4, 64)] * 2,
        ints(9, 1),
    ),
    "attention.sliding": (
        lambda *a: attend(*a, local_window_size=(64, 0)),
        *[f32(1, 1024, 4, 32)] * 3,
    ),
    "fft.image": (jnp.fft.fft2, c64(512, 512)),
    "fft.long": (jnp.fft.fft, c64(1 << 19)),
    "fft.batched_real": (jnp.fft.rfft, f32(128, 4096)),
    "fft.prime": (jnp.fft.fft, c64(16, 4099)),
    "fft.volume_f64": (lambda x: jnp.fft.irfftn(jnp.fft.rfftn(x) * 2), f64(64, 64, 64)),
    "linalg.cholesky": (jnp.linalg.cholesky, positive_definite(768, 768)),
    "linalg.solve_f64": (
        jnp.linalg.solve,
        positive_definite(600, 600, dtype=np.float64),
        f64(600, 8),
    ),
    "linalg.batched_inverse_16": (jnp.linalg.inv, positive_definite(1000, 16, 16)),
    "linalg.batched_eigenvalues_3": (jnp.linalg.eigvalsh, positive_definite(10_000, 3, 3)),
    "linalg.triangular": (
        lambda a, b: jsp.linalg.solve_triangular(a, b, lower=True),
        positive_definite(512, 512),
        f32(512, 512),
    ),
    "linalg.expm": (jsp.linalg.expm, f32(128, 128, scale=0.1)),
    "linalg.conjugate_gradient": (conjugate_gradient, f32(256, 256)),
    "math.f64_exp_log": (lambda x: jnp.log1p(jnp.exp(x)), f64(500_000)),
    "math.f64_trig": (lambda x: jnp.sin(x) * jnp.cos(2 * x), f64(500_000)),
    "math.power": (jnp.power, unit(500_000), f32(500_000)),
    "math.atan2": (jnp.arctan2, f32(500_000), f32(500_000)),
    "math.lgamma": (jsp.special.gammaln, unit(500_000)),
    "math.incomplete_gamma": (jsp.special.gammainc, unit(20_000), unit(20_000)),
    "math.complex_exp": (lambda z: jnp.exp(z) / (z + 9), c64(300_000)),
    "math.integer_division": (
        lambda a, b: a // (b + 1) + a % 7,
        ints(1 << 30, 1_000_000),
        ints(999, 1_000_000),
    ),
    "math.adam": (adam, *[f32(1_000_000)] * 3, unit(1_000_000)),
    "reduce.everything": (lambda x: (x.sum(), x.max()), f32(4_000_000)),
    "reduce.middle_axis": (lambda x: x.var(1), f32(300, 500, 6)),
    "reduce.argmax_long": (jnp.argmax, f32(2_000_000)),
    "reduce.cross_entropy_gradient": (
        jax.grad(lambda z, y: -jnp.take_along_axis(nn.log_softmax(z), y, 1).sum()),
        f32(64, 32_000),
        ints(32_000, 64, 1),
    ),
    "reduce.group_norm_gradient": (
        grad(lambda x: nn.standardize(x.reshape(8, 1024, 8, 8), (1, 3))),
        f32(8, 32, 32, 64),
    ),
    "reduce.moving_maximum": (
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 101), (1, 1), "SAME"),
        f32(16, 20_000),
    ),
    "reduce.any_pair": (
        lambda a, b: (a[:, None] == b).any(1),
        ints(99_999, 4000),
        ints(99_999, 4000),
    ),
    "scan.cumsum": (jnp.cumsum, unit(1_000_000)),
    "scan.associative": (
        lambda a, b: lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b))[
            1
        ],
        unit(2048, 256),
        f32(2048, 256),
    ),
    "scan.selective_state": (
        lambda a, x, b: lax.scan(
            lambda h, t: (h := a * h + t[0][:, None] * t[1], (h * t[1]).sum(1)), 0 * a, (x, b)
        )[1],
        unit(768, 16),
        f32(256, 768),
        f32(256, 16),
    ),
    "scan.edit_distance": (edit_distance, ints(4, 500), ints(4, 500)),
    "order.sort_long": (jnp.sort, f32(500_000)),
    "order.argsort_f64": (jnp.argsort, f64(200_000)),
    "order.median_of_nine": (lambda x: jnp.median(x, 0), f32(9, 100_000)),
    "order.lexsort": (lambda a, b: jnp.lexsort((a, b)), ints(999, 100_000), ints(99, 100_000)),
    "order.unique": (lambda x: jnp.unique(x, size=1000, return_counts=True), ints(1000, 100_000)),
    "order.searchsorted": (jnp.searchsorted, ascending(f32(10_000)), f32(200_000)),
    "order.top_k_vocabulary": (lambda x: lax.top_k(x, 50), f32(1, 150_000)),
    "index.embedding_gradient": (
        grad(lambda table, i: table[i]),
        f32(30_000, 128),
        ints(30_000, 4096),
    ),
    "index.bincount": (lambda x: jnp.bincount(x, length=256), ints(256, 1_000_000)),
    "index.sparse_matvec": (
        lambda v, r, c, x: jax.ops.segment_sum(v * x[c], r, 50_000, indices_are_sorted=True),
        f32(500_000),
        ascending(ints(50_000, 500_000)),
        ints(50_000, 500_000),
        f32(50_000),
    ),
    "index.compact": (lambda x: x[jnp.nonzero(x > 1, size=100_000)], f32(500_000)),
    "index.bilinear_warp": (
        lambda x, at: jsp.ndimage.map_coordinates(x, list(at * 500), 1),
        f32(512, 512),
        unit(2, 512, 512),
    ),
    "index.forest": (forest, f32(256, 32), ints(32, 100, 255), f32(100, 255), f32(100, 256)),
    "index.kmeans": (kmeans_step, f32(20_000, 16), f32(64, 16)),
    "move.transpose": (jnp.transpose, f32(2048, 2048)),
    "move.bytes_to_planes": (
        lambda x: (x.astype(np.float32) / 255).transpose(2, 0, 1),
        ints(256, 720, 1280, 3, dtype=np.uint8),
    ),
    "move.interleave": (lambda a, b: jnp.stack([a, b], -1), f32(1_000_000), f32(1_000_000)),
    "move.reflect_pad": (lambda x: jnp.pad(x, 5, "reflect"), f32(1000, 1000)),
    "move.many_pieces": (lambda x: jnp.concatenate([x[i] * i for i in range(100)]), f32(100, 5000)),
    "move.resize": (lambda x: jax.image.resize(x, (224, 224, 3), "bilinear"), f32(480, 640, 3)),
    "random.normal": (lambda seed: random.normal(random.key(seed), (1_000_000,)), ints(99)),
    "random.gamma": (
        lambda seed, a: random.gamma(random.key(seed), a + 1).mean(),
        ints(99),
        unit(10_000),
    ),
    "random.permutation": (lambda seed: random.permutation(random.key(seed), 100_000), ints(99)),
    "physics.quaternions": (
        lambda u, v: turn(turn(turn(u, v), u), v).T,
        f32(4, 9, 256),
        f32(4, 9, 256),
    ),
    "physics.contacts": (
        jax.vmap(contact_jacobians, (2, 2, 2, 0)),
        f32(27, 6, 64),
        f32(8, 3, 64),
        f32(8, 3, 64),
        f32(64, 8, 3, 3),
    ),
    "physics.mass_matrices": (jnp.linalg.cholesky, positive_definite(256, 27, 27)),
    "control.mandelbrot": (mandelbrot, c64(100_000)),
    "control.hessian": (
        jax.hessian(lambda x, *w: mlp(x, *w).sum()),
        f32(64),
        f32(64, 128, scale=0.1),
        f32(128, 128, scale=0.1),
    ),
    "control.per_example_gradients": (
        jax.vmap(grad(lambda w, x: mlp(x, w)), (None, 0)),
        f32(128, 128, scale=0.1),
        f32(256, 128),
    ),
}
