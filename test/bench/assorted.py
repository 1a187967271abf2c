"""For sweep.py: programs of kinds that the other files lack. They check that gains carry over."""

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from arrays import ascending, c64, f32, f64, ints, positive_definite, unit
from jax import lax, nn, random


def black_scholes(spot, strike, years):
    def price(s, k, t):
        d = (jnp.log(s / k) + 0.07 * t) / (0.2 * jnp.sqrt(t))
        later = jsp.stats.norm.cdf(d - 0.2 * jnp.sqrt(t))
        return s * jsp.stats.norm.cdf(d) - k * jnp.exp(-0.05 * t) * later

    return jax.vmap(jax.value_and_grad(price, (0, 2)))(spot, strike, years)


def life(board):
    def step(_, b):
        around = sum(jnp.roll(b, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - b
        return ((around == 3) | ((b == 1) & (around == 2))).astype(b.dtype)

    return lax.fori_loop(0, 10, step, board)


def lattice_boltzmann(f):
    ways = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)])
    weights = (4.0 ** (1 - np.abs(ways).sum(1)) / 9).astype(np.float32)

    def step(_, f):
        density = f.sum(-1, keepdims=True)
        u = f @ ways.astype(np.float32) / density
        along = 3 * u @ ways.T.astype(np.float32)
        rest = 1 + along + 0.5 * along**2 - 1.5 * (u * u).sum(-1, keepdims=True)
        f = f + 0.6 * (density * weights * rest - f)
        return jnp.stack([jnp.roll(f[..., k], w, (0, 1)) for k, w in enumerate(ways)], -1)

    return lax.fori_loop(0, 5, step, f)


def shortest_paths(d):
    return lax.fori_loop(0, len(d), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), d)


def sinkhorn(cost):
    def step(_, v):
        u = -nn.logsumexp(v - 5 * cost, 1)
        return -nn.logsumexp(u[:, None] - 5 * cost, 0)

    return lax.fori_loop(0, 10, step, jnp.zeros(cost.shape[1]))


def suppress_boxes(corner, size, score):
    order = jnp.argsort(-score)
    low, high = corner[order], (corner + 0.2 * size)[order]
    shared = jnp.clip(jnp.minimum(high[:, None], high) - jnp.maximum(low[:, None], low), 0).prod(-1)
    area = (high - low).prod(-1)
    clashes = jnp.triu(shared > 0.5 * (area[:, None] + area - shared), 1)
    return lax.fori_loop(0, len(order), lambda i, k: k & ~(k[i] & clashes[i]), score > 0)


def nucleus(logits):
    ranked = -jnp.sort(-logits)
    kept = jnp.cumsum(nn.softmax(ranked), -1) < 0.9
    return nn.softmax(jnp.where(kept, ranked, -jnp.inf))[:, :100]


def ray_march(rays):
    def distance(p):
        ring = jnp.hypot(jnp.hypot(p[:, 0], p[:, 1]) - 1, p[:, 2] - 3) - 0.3
        return jnp.minimum(ring, 6 - p[:, 2])

    rays = rays / jnp.linalg.norm(rays, axis=1, keepdims=True)
    return lax.fori_loop(0, 24, lambda _, t: t + distance(t[:, None] * rays), 0 * rays[:, 0])


def deposit(at, charge):
    cell = (at * 127).astype(np.int32)
    part, grid = at * 127 - cell, jnp.zeros((128, 128))
    for i in (0, 1):
        for j in (0, 1):
            share = jnp.abs(1 - i - part[:, 0]) * jnp.abs(1 - j - part[:, 1])
            grid = grid.at[cell[:, 0] + i, cell[:, 1] + j].add(charge * share)
    return grid


def biquad(x):
    def step(state, sample):
        y = 0.2 * sample + state[0]
        return (0.4 * sample + 0.5 * y + state[1], 0.2 * sample - 0.3 * y), y

    return lax.scan(step, (0 * x[0], 0 * x[0]), x)[1]


def gates(state, gate):
    for qubit in range(state.ndim):
        state = jnp.moveaxis(jnp.tensordot(gate, state, (1, qubit)), 0, qubit)
    return state


def mixture_step(x, means):
    blame = nn.softmax(-0.5 * ((x[:, None] - means) ** 2).sum(-1), 1)
    centred = x[:, None] - means
    return blame.T @ x, jnp.einsum("nk,nki,nkj->kij", blame, centred, centred)


def haar(x):
    bands = []
    for _ in range(4):
        a, b, c, d = x[::2, ::2], x[1::2, ::2], x[::2, 1::2], x[1::2, 1::2]
        x = (a + b + c + d) / 2
        bands += [a - b + c - d, a + b - c - d, a - b - c + d]
    return x, bands


def ising(seed, spins):
    squares = jnp.indices(spins.shape).sum(0) % 2

    def sweep(i, s):
        field = sum(jnp.roll(s, d, a) for d in (1, -1) for a in (0, 1))
        chance = random.uniform(random.fold_in(random.key(seed), i), s.shape)
        return jnp.where((squares == i % 2) & (chance < jnp.exp(-0.8 * s * field)), -s, s)

    return lax.fori_loop(0, 8, sweep, 2 * spins - 1)


def forward_algorithm(moves, emissions):
    def likelihood(moves):
        step = lambda a, e: (nn.logsumexp(a[:, None] + moves, 0) + e, None)  # noqa: E731
        return nn.logsumexp(lax.scan(step, emissions[0], emissions)[0])

    return jax.grad(likelihood)(moves)


def hash_grid(table, at):
    def loss(table):
        total = 0
        for level in range(4):
            cell = (at * (16 << level)).astype(np.uint32)
            slot = (cell[:, 0] ^ cell[:, 1] * np.uint32(2654435761)) % table.shape[1]
            total += jnp.tanh(table[level, slot]).sum()
        return total

    return jax.grad(loss)(table)


def value_iteration(following, reward):
    step = lambda _, v: (reward + 0.9 * v[following].mean(-1)).max(-1)  # noqa: E731
    return lax.fori_loop(0, 20, step, reward[:, 0])


def spline(knots, values, x):
    gaps = jnp.diff(knots) + 1e-3
    bend = 6 * jnp.diff(jnp.diff(values) / gaps)
    low, high = gaps[:-1].at[0].set(0), gaps[1:].at[-1].set(0)
    curve = lax.linalg.tridiagonal_solve(low, 2 * (gaps[:-1] + gaps[1:]), high, bend[:, None])
    return jnp.interp(x, knots[1:-1], curve[:, 0])


def pixel_shuffle(x):
    return x.reshape(180, 320, 2, 2, 3).transpose(0, 2, 1, 3, 4).reshape(360, 640, 3)


def hamming(a, b):
    return lax.population_count(a[:, None] ^ b).sum(-1).min(1)


def rigid_fit(p, q):
    u, _, vt = jnp.linalg.svd(jnp.einsum("bni,bnj->bij", p, p + 0.1 * q))
    return u @ vt


def batch_norm_gradient(x, scale):
    loss = lambda x, s: (nn.relu(nn.standardize(x, (0, 2, 3)) * s[:, None, None]) ** 2).sum()  # noqa: E731
    return jax.grad(loss, (0, 1))(x, scale)


def spherical(x):
    r = jnp.linalg.norm(x, axis=1)
    return jnp.stack([r, jnp.arccos(x[:, 2] / r), jnp.arctan2(x[:, 1], x[:, 0])], 1)


PROGRAMS = {
    "finance.greeks": (black_scholes, *[unit(100_000, dtype=np.float64)] * 3),
    "finance.drawdown": (
        lambda r: (lax.cummax(r.cumsum(1), 1) - r.cumsum(1)).max(1),
        f32(500, 2000),
    ),
    "cells.life": (life, ints(2, 512, 512, dtype=np.uint8)),
    "cells.lattice_boltzmann": (lattice_boltzmann, unit(128, 128, 9)),
    "cells.ising": (ising, ints(99), ints(2, 256, 256)),
    "cells.deposit": (deposit, unit(100_000, 2), f32(100_000)),
    "graph.shortest_paths": (shortest_paths, unit(256, 256)),
    "graph.value_iteration": (value_iteration, ints(5000, 5000, 4, 3), f32(5000, 4)),
    "graph.sinkhorn": (sinkhorn, unit(400, 600)),
    "vision.suppress_boxes": (suppress_boxes, unit(800, 2), unit(800, 2), unit(800)),
    "vision.ray_march": (ray_march, unit(40_000, 3)),
    "vision.haar": (haar, f32(1024, 1024)),
    "vision.pixel_shuffle": (pixel_shuffle, f32(180, 320, 12)),
    "vision.cosine_blocks": (lambda x: jsp.fft.dctn(x, axes=(1, 2)), f32(4096, 8, 8)),
    "vision.hamming": (hamming, *[ints(1 << 32, 1000, 8, dtype=np.uint32)] * 2),
    "vision.hash_grid": (hash_grid, f32(4, 1 << 15, 2), unit(50_000, 2)),
    "signal.biquad": (biquad, f32(48_000, 8)),
    "signal.welch": (lambda x: jsp.signal.welch(x, nperseg=500)[1], f32(8, 50_000)),
    "signal.spline": (spline, ascending(f32(2000)), f32(2000), f32(50_000)),
    "signal.polynomial": (jnp.polyval, f64(20), unit(300_000, dtype=np.float64)),
    "statistics.correlation": (jnp.corrcoef, f32(200, 5000)),
    "statistics.quartiles": (lambda x: jnp.percentile(x, np.array([25, 75]), 1), f32(300, 3000)),
    "statistics.mixture": (mixture_step, f32(10_000, 6), f32(10, 6)),
    "statistics.least_squares": (lambda a, b: jnp.linalg.lstsq(a, b)[0], f32(4000, 40), f32(4000)),
    "statistics.log_determinants": (
        lambda a: jnp.linalg.slogdet(a)[1],
        positive_definite(500, 20, 20),
    ),
    "statistics.forward_algorithm": (forward_algorithm, f32(24, 24), f32(400, 24)),
    "geometry.rigid_fit": (rigid_fit, f32(2000, 16, 3), f32(2000, 16, 3)),
    "geometry.spherical": (spherical, f64(200_000, 3)),
    "quantum.gates": (gates, c64(*[2] * 16), c64(2, 2)),
    "quantum.kronecker": (jnp.kron, f32(40, 40), f32(30, 30)),
    "network.nucleus": (nucleus, f32(4, 32_000)),
    "network.batch_norm_gradient": (batch_norm_gradient, f32(16, 32, 28, 28), f32(32)),
}
