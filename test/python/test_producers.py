"""Functions whose ops differ between versions of JAX, through each format that it writes."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import kiln

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax

X = np.linspace(-4, 4, 32, dtype=np.float32)
ODD = np.array([3, np.nan, -0.0, 0.0, -np.inf, 3, -np.nan, -1, np.inf, 0.0], np.float32)
POLES = np.array([0.0, -0.0, -1, -2.5, np.inf, 1e-30, 1, 2, np.nan], np.float32)

FORMATS = {
    "proto": lambda lowered: lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(),
    "hlo": lambda lowered: lowered.as_text("hlo"),
    "stablehlo": lambda lowered: lowered.as_text(),
    "generic": lambda lowered: lowered.compiler_ir().operation.get_asm(print_generic_op_form=True),
    "optimised": lambda lowered: (
        lowered.compile().runtime_executable().hlo_modules()[0].as_serialized_hlo_module_proto()
    ),
}


CASES = {
    "searchsorted": (
        lambda x: jnp.searchsorted(x, x[:2], side="right"),
        np.array([1, 2, np.nan], np.float32),
    ),
    "argsort": (jnp.argsort, ODD),
    "normal": (lambda seed: jax.random.normal(jax.random.key(seed), (100,)), np.int32(7)),
    "gelu": (lambda x: jax.nn.gelu(x, approximate=False), X),
    "log_ndtr": (jax.scipy.special.log_ndtr, X),
    "exp2_log2": (lambda x: jnp.exp2(x) + jnp.log2(jnp.abs(x)), X),
    "lgamma": (lax.lgamma, np.concatenate([X[1:-1], POLES])),
    "digamma": (lax.digamma, np.concatenate([X[1:-1], POLES])),
    "accuracy": (lambda x: lax.exp(x, accuracy=lax.AccuracyMode.HIGHEST), X),
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_jax(case, form):
    function, x = CASES[case]
    lowered = jax.jit(function).lower(x)
    actual = kiln.compile(FORMATS[form](lowered))(x)
    np.testing.assert_allclose(actual, lowered.compile()(x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("form", ["proto", "hlo", "stablehlo", "generic"])
def test_an_algorithm_rounds_its_factors(form):
    """StableHLO says that it does. XLA:CPU does so only for some shapes."""
    x = X.reshape(4, 8)
    lowered = jax.jit(lambda x: jnp.dot(x, x.T, precision="BF16_BF16_F32")).lower(x)
    rounded = x.astype(jnp.bfloat16).astype(np.float32)
    np.testing.assert_allclose(kiln.compile(FORMATS[form](lowered))(x), rounded @ rounded.T, 1e-6)


def test_reads_what_xla_dumps(tmp_path):
    program = "import jax; jax.jit(lambda x: jax.lax.top_k(x, 2)[0] + 1)(jax.numpy.arange(4.0))"
    flags = f"--xla_dump_to={tmp_path} --xla_dump_hlo_as_text --xla_dump_hlo_as_proto"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"XLA_FLAGS": flags}, check=True
    )
    dumps = [*tmp_path.glob("*lambda*optimizations.txt"), *tmp_path.glob("*lambda*.hlo.pb")]
    assert len(dumps) >= 4
    for dump in dumps:
        assert kiln.compile(dump)(np.arange(4, dtype=np.float32)).tolist() == [4, 3]


def test_lgamma_keeps_its_digits_near_its_zeros():
    x = np.array([1 - 1e-9, 1 + 1e-9, 2 - 1e-9, 2 + 1e-9, 0.3, 7.7, 11.9, 12, 1e5, -1e-200, -3.3])
    module = f"""ENTRY e {{
      x = f64[{x.size}] parameter(0)
      ROOT y = f64[{x.size}] custom-call(x), custom_call_target="cpu_lgamma_ffi"
    }}"""
    expected = np.array([math.lgamma(each) for each in x])
    # Two terms of the series at each zero, where Python's own function loses digits.
    euler, zeta = 0.5772156649015329, math.pi**2 / 6
    expected[:2] = (x[:2] - 1) * (-euler + zeta / 2 * (x[:2] - 1))
    expected[2:4] = (x[2:4] - 2) * (1 - euler + (zeta - 1) / 2 * (x[2:4] - 2))
    np.testing.assert_allclose(kiln.compile(module)(x), expected, rtol=1e-14)
