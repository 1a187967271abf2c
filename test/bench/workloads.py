"""The benchmark programs, as a JAX user writes them.

Weights are seeded random numbers at the published sizes.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


@dataclasses.dataclass
class Workload:
    fn: Callable  # fn(weights, *inputs)
    inputs: tuple
    weights: object = None  # Known at compile time: baked into the module as constants.
    donate: tuple = ()  # Positions in `inputs`.
    flops: float = 0
    rtol: float = 1e-3  # Of each result's largest magnitude.


WORKLOADS: dict[str, tuple[str, Callable[[], Workload]]] = {}
rng = np.random.default_rng(0)


def workload(group, name=None, **settings):
    def register(build):
        def seeded():
            global rng
            rng = np.random.default_rng(0)
            return build(**settings)

        WORKLOADS[name or build.__name__] = (group, seeded)
        return build

    return register


def normal(*shape, scale=1.0):
    return rng.standard_normal(shape, np.float32) * np.float32(scale)


def dense(n_in, n_out):
    return normal(n_in, n_out, scale=n_in**-0.5), normal(n_out, scale=0.02)


def linear(p, x):
    return x @ p[0] + p[1]


def norm_weights(n):
    return 1 + normal(n, scale=0.05), normal(n, scale=0.05)


def layer_norm(p, x):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * p[0] + p[
        1
    ]


def attention(q, k, v, mask=None):
    scores = jnp.einsum("...qhd,...khd->...hqk", q, k) / np.float32(np.sqrt(q.shape[-1]))
    if mask is not None:
        scores = jnp.where(mask, scores, -1e9)
    return jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(scores), v)


def block_weights(d):
    sizes = {"qkv": (d, 3 * d), "out": (d, d), "up": (d, 4 * d), "down": (4 * d, d)}
    return {"ln1": norm_weights(d), "ln2": norm_weights(d)} | {
        k: dense(*s) for k, s in sizes.items()
    }


def split_heads(qkv, heads):
    return [t.reshape(*t.shape[:-1], heads, -1) for t in jnp.split(qkv, 3, -1)]


def gpt_block(p, x, heads):
    q, k, v = split_heads(linear(p["qkv"], layer_norm(p["ln1"], x)), heads)
    x = x + linear(p["out"], attention(q, k, v, jnp.tri(x.shape[-2], dtype=bool)).reshape(x.shape))
    return x + linear(p["down"], jax.nn.gelu(linear(p["up"], layer_norm(p["ln2"], x))))


def conv(x, w, stride=1, groups=1):
    padding = [(w.shape[0] // 2,) * 2] * 2
    return lax.conv_general_dilated(
        x,
        w,
        (stride, stride),
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
    )


def conv_bn_weights(k, n_in, n_out):
    kernel = normal(k, k, n_in, n_out, scale=(k * k * n_in) ** -0.5)
    return (
        kernel,
        *norm_weights(n_out),
        normal(n_out, scale=0.1),
        1 + np.abs(normal(n_out, scale=0.1)),
    )


def conv_bn(p, x, stride=1, groups=1):
    kernel, gamma, beta, mean, variance = p
    return (conv(x, kernel, stride, groups) - mean) * (gamma * lax.rsqrt(variance + 1e-5)) + beta


def adam_step(loss, state, *batch):
    params, m, v = state
    value, grads = jax.value_and_grad(loss)(params, *batch)
    m = jax.tree.map(lambda a, g: 0.9 * a + 0.1 * g, m, grads)
    v = jax.tree.map(lambda a, g: 0.999 * a + 0.001 * g * g, v, grads)
    return (
        jax.tree.map(lambda p, a, b: p - 1e-4 * a / (jnp.sqrt(b) + 1e-8), params, m, v),
        m,
        v,
    ), value


def adam_state(params):
    return params, *(jax.tree.map(lambda p, c=c: np.full_like(p, c), params) for c in (1e-2, 1e-4))


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


# Serving: whole networks with fixed weights.


@workload("serving", "minilm_s32", d=384, layers=6, heads=12, tokens=32)
@workload("serving", "bert_base_s128", d=768, layers=12, heads=12, tokens=128)
def bert(d, layers, heads, tokens):
    def fn(w, ids, valid):
        x = layer_norm(w["ln"], w["embed"][ids] + w["position"])
        for p in w["blocks"]:
            mixed = attention(*split_heads(linear(p["qkv"], x), heads), valid[:, None, None, :])
            x = layer_norm(p["ln1"], x + linear(p["out"], mixed.reshape(x.shape)))
            x = layer_norm(
                p["ln2"], x + linear(p["down"], jax.nn.gelu(linear(p["up"], x), approximate=False))
            )
        return x

    weights = {"embed": normal(30522, d), "position": normal(tokens, d), "ln": norm_weights(d)}
    weights["blocks"] = [block_weights(d) for _ in range(layers)]
    inputs = rng.integers(0, 30522, (1, tokens), np.int32), np.arange(tokens)[None] < tokens - 5
    return Workload(fn, inputs, weights, flops=layers * tokens * (24 * d * d + 4 * tokens * d))


@workload("serving")
def gpt2_decode(d=768, layers=12, heads=12, context=512):
    def fn(w, cache, token, position):
        x, updated = w["embed"][token] + w["position"][position], []
        for p, (keys, values) in zip(w["blocks"], cache, strict=True):
            q, k, v = split_heads(linear(p["qkv"], layer_norm(p["ln1"], x)), heads)
            keys = lax.dynamic_update_slice(keys, k, (position, 0, 0))
            values = lax.dynamic_update_slice(values, v, (position, 0, 0))
            x = x + linear(
                p["out"],
                attention(q, keys, values, jnp.arange(context) <= position).reshape(x.shape),
            )
            x = x + linear(p["down"], jax.nn.gelu(linear(p["up"], layer_norm(p["ln2"], x))))
            updated.append((keys, values))
        return updated, layer_norm(w["ln"], x) @ w["embed"].T

    weights = {
        "embed": normal(50257, d, scale=0.05),
        "position": normal(context, d),
        "ln": norm_weights(d),
    }
    weights["blocks"] = [block_weights(d) for _ in range(layers)]
    cache = [tuple(normal(context, heads, d // heads) for _ in "kv") for _ in range(layers)]
    return Workload(fn, (cache, np.array([17], np.int32), np.int32(300)), weights, donate=(0,))


@workload("serving")
def resnet50():
    plan = [
        (width, 2 if i == 0 and width > 64 else 1)
        for width, n in ((64, 3), (128, 4), (256, 6), (512, 3))
        for i in range(n)
    ]

    def fn(w, x):
        x = jax.nn.relu(conv_bn(w["stem"], x, 2))
        x = lax.reduce_window(
            x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0))
        )
        for p, (_, stride) in zip(w["blocks"], plan, strict=True):
            y = jax.nn.relu(conv_bn(p[1], jax.nn.relu(conv_bn(p[0], x)), stride))
            x = jax.nn.relu(conv_bn(p[2], y) + (conv_bn(p[3], x, stride) if len(p) > 3 else x))
        return linear(w["head"], x.mean((1, 2)))

    blocks, n = [], 64
    for width, _ in plan:
        shapes = [(1, n, width), (3, width, width), (1, width, 4 * width)] + [(1, n, 4 * width)] * (
            n != 4 * width
        )
        blocks.append([conv_bn_weights(*s) for s in shapes])
        n = 4 * width
    weights = {"stem": conv_bn_weights(7, 3, 64), "blocks": blocks, "head": dense(2048, 1000)}
    return Workload(fn, (normal(1, 224, 224, 3),), weights, flops=8.18e9)


@workload("serving")
def mobilenet_v2():
    table = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    plan = [(t, c, s if i == 0 else 1) for t, c, n, s in table for i in range(n)]

    def fn(w, x):
        x = jax.nn.relu6(conv_bn(w["stem"], x, 2))
        for p, (t, _, stride) in zip(w["blocks"], plan, strict=True):
            y = jax.nn.relu6(conv_bn(p[0], x)) if t > 1 else x
            y = conv_bn(p[2], jax.nn.relu6(conv_bn(p[1], y, stride, y.shape[-1])))
            x = x + y if x.shape == y.shape else y
        return linear(w["head"], jax.nn.relu6(conv_bn(w["last"], x)).mean((1, 2)))

    blocks, n = [], 32
    for t, c, _ in plan:
        blocks.append([conv_bn_weights(*s) for s in ((1, n, n * t), (3, 1, n * t), (1, n * t, c))])
        n = c
    weights = {
        "stem": conv_bn_weights(3, 3, 32),
        "blocks": blocks,
        "last": conv_bn_weights(1, 320, 1280),
    }
    return Workload(
        fn, (normal(1, 224, 224, 3),), weights | {"head": dense(1280, 1000)}, flops=0.6e9
    )


@workload("serving")
def recommender(tables=26, rows=20000, d=32, batch=128):
    def fn(w, numeric, ids):
        x = jax.nn.relu(linear(w["bottom"][1], jax.nn.relu(linear(w["bottom"][0], numeric))))
        features = jnp.stack(
            [x] + [table[ids[:, i]].sum(1) for i, table in enumerate(w["tables"])], 1
        )
        pairs = jnp.einsum("bid,bjd->bij", features, features)[:, *np.triu_indices(tables + 1, 1)]
        x = jnp.concatenate([x, pairs], 1)
        for p in w["top"][:-1]:
            x = jax.nn.relu(linear(p, x))
        return jax.nn.sigmoid(linear(w["top"][-1], x))

    weights = {
        "tables": [normal(rows, d, scale=0.1) for _ in range(tables)],
        "bottom": [dense(13, 256), dense(256, d)],
    }
    weights["top"] = [dense(d + tables * (tables + 1) // 2, 512), dense(512, 256), dense(256, 1)]
    return Workload(
        fn, (normal(batch, 13), rng.integers(0, rows, (batch, tables, 8), np.int32)), weights
    )


# Training: forward, backward and Adam, with the state donated.


@workload("training")
def gpt_train(d=256, layers=4, heads=4, tokens=128, batch=4, vocabulary=2048):
    def loss(w, ids):
        x = w["embed"][ids[:, :-1]]
        for p in w["blocks"]:
            x = gpt_block(p, x, heads)
        return cross_entropy(x @ w["embed"].T, ids[:, 1:])

    params = {
        "embed": normal(vocabulary, d, scale=0.1),
        "blocks": [block_weights(d) for _ in range(layers)],
    }
    ids = rng.integers(0, vocabulary, (batch, tokens + 1), np.int32)
    return Workload(
        lambda _, state, ids: adam_step(loss, state, ids), (adam_state(params), ids), donate=(0,)
    )


@workload("training")
def cnn_train(batch=32):
    def loss(w, x, labels):
        for kernel in w["convs"]:
            x = lax.reduce_window(
                jax.nn.relu(conv(x, kernel)), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
            )
        return cross_entropy(linear(w["head"], x.reshape(batch, -1)), labels)

    params = {
        "convs": [conv_bn_weights(3, *s)[0] for s in ((3, 32), (32, 64), (64, 128))],
        "head": dense(2048, 10),
    }
    inputs = adam_state(params), normal(batch, 32, 32, 3), rng.integers(0, 10, batch, np.int32)
    return Workload(lambda _, state, *b: adam_step(loss, state, *b), inputs, donate=(0,), rtol=1e-2)


# Control: many small operations and loops, where the runtime's overhead decides.


@workload("control")
def policy_mlp():
    def fn(w, x):
        for p in w[:-1]:
            x = jax.nn.elu(linear(p, x))
        return jnp.tanh(linear(w[-1], x))

    return Workload(
        fn, (normal(1, 48),), [dense(48, 256), dense(256, 128), dense(128, 64), dense(64, 12)]
    )


@workload("control")
def lstm_scan(steps=200, d=128):
    def fn(w, xs):
        def step(carry, x):
            i, f, g, o = jnp.split(linear(w, jnp.concatenate([x, carry[0]])), 4)
            c = jax.nn.sigmoid(f) * carry[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(step, (jnp.zeros(d), jnp.zeros(d)), xs)[1]

    return Workload(fn, (normal(steps, 64),), dense(64 + d, 4 * d))


@workload("control")
def cartpole_rollout_grad(steps=500):
    def dynamics(s, u):
        sin, cos = jnp.sin(s[1]), jnp.cos(s[1])
        push = (u + 0.05 * s[3] ** 2 * sin) / 1.1
        turn = (-9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1)) - 0.1 * s[3]
        return jnp.stack([s[2], s[3], push - 0.05 * turn * cos / 1.1, turn])

    def cost(us, start):
        def step(s, u, h=0.01):
            a = dynamics(s, u)
            b = dynamics(s + h / 2 * a, u)
            c = dynamics(s + h / 2 * b, u)
            s = s + h / 6 * (a + 2 * b + 2 * c + dynamics(s + h * c, u))
            return s, s @ s + 0.01 * u * u

        return lax.scan(step, start, us)[1].sum()

    return Workload(
        lambda _, us, s: jax.value_and_grad(cost)(us, s), (normal(steps), normal(4, scale=0.3))
    )


@workload("control")
def kalman_filter(steps=1000, n=6, m=3):
    def fn(_, f, h, ys):
        def step(carry, y):
            x, p = f @ carry[0], f @ carry[1] @ f.T + 0.01 * jnp.eye(n)
            gain = jax.scipy.linalg.solve(h @ p @ h.T + jnp.eye(m), h @ p, assume_a="pos").T
            x = x + gain @ (y - h @ x)
            return (x, p - gain @ h @ p), x

        return lax.scan(step, (jnp.zeros(n), jnp.eye(n)), ys)[1]

    return Workload(fn, (normal(n, n, scale=0.3), normal(m, n), normal(steps, m)))


@workload("control")
def viterbi(steps=1000, states=32):
    def fn(_, transition, emissions):
        def forward(best, emission):
            scores = best[:, None] + transition
            return scores.max(0) + emission, scores.argmax(0)

        best, parents = lax.scan(forward, jnp.zeros(states), emissions)
        return lax.scan(lambda s, row: (row[s], s), best.argmax(), parents, reverse=True)[1]

    return Workload(fn, (normal(states, states), normal(steps, states)))


# Kernels: one pattern each, with nothing known at compile time but the shapes.


@workload("kernels")
def matmul_1024(n=1024):
    return Workload(lambda _, a, b: a @ b, (normal(n, n), normal(n, n)), flops=2 * n**3)


@workload("kernels")
def causal_attention(tokens=1024, heads=8, d=64):
    inputs = tuple(normal(tokens, heads, d) for _ in "qkv")
    return Workload(lambda _, *qkv: attention(*qkv, jnp.tri(tokens, dtype=bool)), inputs)


@workload("kernels")
def softmax_layernorm():
    return Workload(
        lambda _, x, *p: jax.nn.softmax(layer_norm(p, x)), (normal(2048, 1024), *norm_weights(1024))
    )


@workload("kernels")
def nbody_forces(n=2048):
    def fn(_, x, mass):
        d = x[None] - x[:, None]
        return (d * (mass * ((d * d).sum(-1) + 0.01) ** -1.5)[..., None]).sum(1)

    return Workload(fn, (normal(n, 3), np.abs(normal(n))))


@workload("kernels")
def heat_stencil(n=512, steps=50):
    def step(_, u):
        return u.at[1:-1, 1:-1].add(
            0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        )

    return Workload(lambda _, u: lax.fori_loop(0, steps, step, u), (normal(n, n),))


@workload("kernels")
def monte_carlo(paths=16384, steps=64):
    def fn(_, key):
        prices = 100 * jnp.exp(jnp.cumsum(0.02 * jax.random.normal(key, (paths, steps)), 1))
        return jnp.maximum(prices.mean(1) - 100, 0).mean()

    return Workload(fn, (np.array([0, 42], np.uint32),))


@workload("kernels")
def graph_message_passing(nodes=20000, edges=200000, d=32):
    def fn(_, x, senders, receivers, weight):
        return jax.ops.segment_sum(
            jax.nn.relu(x[senders] - x[receivers]) * weight[:, None], receivers, nodes
        )

    return Workload(
        fn, (normal(nodes, d), *rng.integers(0, nodes, (2, edges), np.int32), normal(edges))
    )


@workload("kernels")
def sort_and_top_k():
    return Workload(
        lambda _, x, y: (jnp.argsort(x), lax.top_k(y, 40)), (normal(16, 8192), normal(8, 50257))
    )


@workload("kernels")
def log_mel_spectrogram(frames=1000, window=400, hop=160):
    def fn(mel, audio):
        framed = audio[hop * jnp.arange(frames)[:, None] + jnp.arange(window)] * jnp.hanning(window)
        return jnp.log(jnp.abs(jnp.fft.rfft(framed)) ** 2 @ mel + 1e-6)

    return Workload(fn, (normal(frames * hop + window),), np.abs(normal(window // 2 + 1, 80)))
