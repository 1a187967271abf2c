"""Programs of other kinds and layouts for bench.py, as the group `more`.

They show whether what makes its own workloads fast carries over.
"""

import jax
import jax.numpy as jnp
import numpy as np
import workloads as w
from jax import lax
from workloads import Workload, dense, linear, normal, workload


def rms_norm(scale, x):
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * scale


def rotary(x):
    half = x.shape[-1] // 2
    angles = jnp.arange(x.shape[0])[:, None, None] * 1e4 ** (-jnp.arange(half) / half)
    a, b = x[..., :half], x[..., half:]
    sin, cos = jnp.sin(angles), jnp.cos(angles)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def llama_layer(p, x, heads=8, groups=2):
    y = rms_norm(p["n1"], x)
    q, k, v = ((y @ p[n]).reshape(len(x), -1, 64) for n in "qkv")
    k, v = (jnp.repeat(t, heads // groups, 1) for t in (rotary(k), v))
    x = x + w.attention(rotary(q), k, v, jnp.tri(len(x), dtype=bool)).reshape(x.shape) @ p["o"]
    y = rms_norm(p["n2"], x)
    return x + (jax.nn.silu(y @ p["gate"]) * (y @ p["up"])) @ p["down"]


def llama_weights(d=512, hidden=1408):
    sizes = {"q": (d, d), "k": (d, 128), "v": (d, 128), "o": (d, d)}
    sizes |= {"gate": (d, hidden), "up": (d, hidden), "down": (hidden, d)}
    norms = {n: w.norm_weights(d)[0] for n in ("n1", "n2")}
    return {k: dense(*s)[0] for k, s in sizes.items()} | norms


@workload("more")
def llama_prefill():
    def fn(layers, x):
        for p in layers:
            x = llama_layer(p, x)
        return x

    return Workload(fn, (normal(256, 512),), [llama_weights() for _ in range(2)])


@workload("more")
def llama_scanned():
    layers = jax.tree.map(lambda *p: np.stack(p), *(llama_weights() for _ in range(4)))
    return Workload(
        lambda p, x: lax.scan(lambda x, p: (llama_layer(p, x), None), x, p)[0],
        (normal(32, 512),),
        layers,
    )


@workload("more")
def unet_nchw():
    def conv(x, k):
        return jax.nn.relu(lax.conv(x, k, (1, 1), "SAME"))

    def fn(p, x):
        skips = []
        for k in p["down"]:
            skips.append(conv(x, k))
            x = lax.reduce_window(skips[-1], -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        for up, k in p["up"]:
            x = lax.conv_transpose(
                x, up, (2, 2), "SAME", dimension_numbers=("NCHW", "OIHW", "NCHW")
            )
            x = conv(jnp.concatenate([x, skips.pop()], 1), k)
        return x

    def kernel(o, i, k=3):
        return normal(o, i, k, k, scale=(i * k * k) ** -0.5)

    down = [kernel(32, 3), kernel(64, 32), kernel(128, 64)]
    up = [(kernel(c, i, 4), kernel(c, 2 * c)) for i, c in ((128, 128), (128, 64), (64, 32))]
    return Workload(fn, (normal(1, 3, 64, 64),), {"down": down, "up": up})


@workload("more")
def gru_gradient(steps=64, batch=16, d=128):
    def loss(p, xs):
        def step(h, x):
            r, z = jnp.split(jax.nn.sigmoid(linear(p[0], jnp.concatenate([x, h], 1))), 2, 1)
            h = z * h + (1 - z) * jnp.tanh(linear(p[1], jnp.concatenate([x, r * h], 1)))
            return h, (h * h).sum()

        return lax.scan(step, jnp.zeros((batch, d)), xs)[1].sum()

    inputs = [dense(2 * d, 2 * d), dense(2 * d, d)], normal(steps, batch, d)
    return Workload(lambda _, p, xs: jax.grad(loss)(p, xs), inputs)


@workload("more")
def strided_cnn_gradient():
    def loss(kernels, x):
        for k in kernels:
            x = w.conv(x, k, 2)
            x = jax.nn.relu((x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5))
        return (x * x).mean()

    kernels = [w.conv_bn_weights(3, *s)[0] for s in ((3, 32), (32, 64), (64, 128))]
    return Workload(lambda _, *a: jax.grad(loss)(*a), (kernels, normal(16, 64, 64, 3)), rtol=2e-2)


@workload("more")
def riccati(steps=200, n=12, m=4):
    def fn(_, a, b):
        def step(p, _):
            gain = jnp.linalg.solve(jnp.eye(m) + b.T @ p @ b, b.T @ p @ a)
            return jnp.eye(n) + a.T @ p @ (a - b @ gain), gain

        return lax.scan(step, jnp.eye(n), length=steps)[1]

    return Workload(fn, (normal(n, n, scale=0.2), normal(n, m)))


@workload("more")
def nearest_neighbours():
    def fn(points, queries):
        distances = (points * points).sum(1) - 2 * queries @ points.T
        return lax.top_k(-distances, 10)[0]

    return Workload(fn, (normal(64, 96),), normal(20000, 96))


@workload("more")
def int8_mlp(d=1024):
    def fn(layers, x):
        for k in layers:
            y = lax.dot(x, k, preferred_element_type=jnp.int32)
            x = jnp.clip(y >> 11, -127, 127).astype(jnp.int8)
        return x

    def random(*shape):
        return w.rng.integers(-127, 127, shape, np.int8)

    return Workload(fn, (random(64, d),), [random(d, d) for _ in range(3)], flops=6 * 64 * d * d)


@workload("more")
def wave_equation(n=384, steps=60):
    def step(_, state):
        before, u = state
        around = jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1)
        return u, 2 * u - before + 0.2 * (around - 4 * u)

    return Workload(lambda _, u: lax.fori_loop(0, steps, step, (u, u))[1], (normal(n, n),))


@workload("more")
def lorenz_ensemble(members=1024, steps=200, dt=0.002):
    def slope(s):
        x, y, z = s
        return jnp.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    def runge_kutta(_, s):
        a = slope(s)
        b = slope(s + dt / 2 * a)
        c = slope(s + dt / 2 * b)
        return s + dt / 6 * (a + 2 * b + 2 * c + slope(s + dt * c))

    def fn(_, starts):
        return jax.vmap(lambda s: lax.fori_loop(0, steps, runge_kutta, s))(starts)

    return Workload(fn, (normal(members, 3),))


@workload("more")
def pair_forces(atoms=1024):
    def energy(x):
        apart = x[:, None] - x
        squares = ((apart - 10 * jnp.round(apart / 10)) ** 2).sum(-1) + 1
        return (squares**-6 - squares**-3).sum()

    return Workload(lambda _, x: jax.grad(energy)(x), (normal(atoms, 3, scale=3),))


@workload("more")
def batched_solves(count=4096, n=6):
    def fn(_, a, b):
        return jnp.linalg.solve(a @ a.mT + jnp.eye(n), b)

    return Workload(fn, (normal(count, n, n), normal(count, n, 1)))
