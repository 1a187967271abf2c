"""Models that come quantised keep their meaning."""

import os
import subprocess
import sys

import pytest
import torch
from against_eager import Model, assert_as_eager, compiled
from torch import nn
from torch.testing import assert_close
from torchao import quantization as ao
from torchao.prototype.quantization.int4 import PrototypeInt4WeightOnlyConfig
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

import kiln

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
aten, marks = torch.ops.aten, torch.ops.quantized_decomposed

PLAIN = {"set_inductor_config": False}
ASYMMETRIC = ao.MappingType.ASYMMETRIC
INT4 = {"weight_dtype": torch.int4}
CONFIGS = {
    "int8": ao.Int8WeightOnlyConfig(**PLAIN),
    "int8-groups": ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(32), **PLAIN),
    "int8-dynamic": ao.Int8DynamicActivationInt8WeightConfig(**PLAIN),
    "int8-dynamic-asymmetric": ao.Int8DynamicActivationInt8WeightConfig(
        act_mapping_type=ASYMMETRIC, **PLAIN
    ),
    "int4": PrototypeInt4WeightOnlyConfig(group_size=32, **PLAIN),
    "intx": ao.IntxWeightOnlyConfig(granularity=ao.PerGroup(32), mapping_type=ASYMMETRIC, **INT4),
    "intx-dynamic": ao.Int8DynamicActivationIntxWeightConfig(
        weight_granularity=ao.PerGroup(32), **INT4
    ),
}


def quantised_mlp(name, dtype=torch.float32):
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 80)).to(dtype).eval()
    ao.quantize_(model, CONFIGS[name])
    assert type(model[0].weight) is not nn.Parameter
    return model


def exported(model, inputs, folder, **options):
    kiln.export(model, *inputs, path=folder / "model.so", **options)
    program = kiln.load(folder / "model.so")
    return lambda *inputs: torch.tensor(program(*inputs))


@pytest.mark.parametrize("name", CONFIGS)
def test_export(name, tmp_path):
    model = quantised_mlp(name)
    shapes = ({0: torch.export.Dim("batch", max=8)},)
    program = exported(model, [torch.randn(4, 64)], tmp_path, dynamic_shapes=shapes)
    for x in (torch.randn(1, 64), torch.randn(7, 64)):
        assert_close(program(x), model(x))


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("name", CONFIGS)
@torch.no_grad()
def test_compile(name, freeze):
    model, x = quantised_mlp(name), torch.randn(2, 3, 64)
    assert_close(compiled(model, freeze=freeze)(x), model(x))


@pytest.mark.parametrize("name", ["int8", "int8-dynamic", "int4", "intx"])
@torch.no_grad()
def test_bfloat16(name):
    """One layer and no bias, so that a result is two or three roundings from eager's."""
    model = nn.Linear(64, 32, bias=False, dtype=torch.bfloat16)
    ao.quantize_(model, CONFIGS[name])
    x = torch.randn(5, 64, dtype=torch.bfloat16)
    assert_close(compiled(model, freeze=True, strict_numerics=True)(x), model(x))


def test_an_embedding_and_a_convolution(tmp_path):
    model = nn.Sequential(nn.Embedding(50, 32), nn.Conv2d(32, 8, 3)).eval()
    ao.quantize_(model, CONFIGS["intx"], lambda layer, _: hasattr(layer, "weight"))
    tokens = torch.randint(50, (1, 32, 5))
    assert_close(exported(model, [tokens], tmp_path)(tokens), model(tokens))


def test_the_codes_stay_integers(tmp_path):
    kiln.export(quantised_mlp("int4"), torch.randn(1, 64), path=tmp_path / "model.pb")
    as_float16 = 2 * (64 + 80) * 128
    assert (tmp_path / "model.pb").stat().st_size < as_float16


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_integer_products_are_exact(dtype):
    def inputs():
        a, b = torch.randint(256, (20, 1100)), torch.randint(-128, 128, (1100, 24))
        a[0], b[:, 0] = 255 if dtype == torch.uint8 else 127, 127  # Past what float32 holds.
        return a.to(dtype), b.to(torch.int8)

    a, b = inputs()
    assert torch.equal(compiled(lambda a, b: torch._int_mm(a, b))(a, b), a.int() @ b.int())


def test_int8_weights():
    assert_as_eager(
        lambda *operands: aten._weight_int8pack_mm(*operands),
        lambda: (torch.randn(3, 32), torch.randint(-128, 128, (8, 32)).char(), torch.rand(8) / 128),
    )


@pytest.mark.parametrize("columns", [16, 64, 112])
def test_int4_weights(columns):
    def inputs():
        codes = torch.randint(16, (columns, 64), dtype=torch.int32)
        packed = aten._convert_weight_to_int4pack_for_cpu(codes, 1)
        return torch.randn(3, 64), packed, torch.randn(2, columns, 2) / 16

    assert_as_eager(lambda x, w, s: aten._weight_int4pack_mm_for_cpu(x, w, 32, s), inputs)


def test_int4_weights_as_another_cpu_packs_them():
    pytest_command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    environment = os.environ | {"ATEN_CPU_CAPABILITY": "default"}
    test = f"{__file__}::test_int4_weights[112]"
    subprocess.run([*pytest_command, test], env=environment, check=True)


BYTES = (-128, 127, torch.int8)


def by_tensor(x):
    codes = marks.quantize_per_tensor(x, 0.02, 3, *BYTES)
    return codes, marks.dequantize_per_tensor(codes, 0.02, 3, *BYTES)


def by_chosen_scale(x):
    scale, zero = marks.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
    codes = marks.quantize_per_tensor.tensor(x, scale, zero, *BYTES)
    return scale, zero, codes, marks.dequantize_per_tensor.tensor(codes, scale, zero, *BYTES)


def by_symmetric_scale(x):
    scale, zero = marks.choose_qparams_symmetric.tensor(x, 0, 255, 1e-7, torch.uint8)
    rest = scale, zero, torch.tensor(10), torch.tensor(200), torch.uint8
    codes = marks.quantize_per_tensor.tensor2(x, *rest)
    return codes, marks.dequantize_per_tensor.tensor2(codes, *rest, out_dtype=torch.float16)


def by_channel(x):
    rest = x.abs().amax(0) / 100, torch.arange(x.shape[1]) % 5, 1, *BYTES
    codes = marks.quantize_per_channel(x, *rest)
    return codes, marks.dequantize_per_channel(codes, *rest)


def by_group(x):
    scales = x.reshape(-1, 4, 8).abs().amax(2) / 6
    rest = scales, torch.ones_like(scales), -8, 7, torch.int8, 8
    codes = marks.quantize_per_channel_group(x, *rest)
    return codes, marks.dequantize_per_channel_group(codes, *rest, torch.float32)


def by_token(x):
    results = []
    for choose in (marks.choose_qparams_per_token, marks.choose_qparams_per_token_asymmetric):
        rest = *choose(x, torch.int8), *BYTES
        codes = marks.quantize_per_token(x, *rest)
        results += [codes, marks.dequantize_per_token(codes, *rest, torch.float32)]
    return *results, marks.convert_element_type.no_fuse(x, torch.float16)


@pytest.mark.parametrize(
    "function", [by_tensor, by_chosen_scale, by_symmetric_scale, by_channel, by_group, by_token]
)
def test_quantized_decomposed(function, tmp_path):
    x = torch.randn(6, 32)
    assert_close(compiled(function)(x), function(x))
    kiln.export(Model(function), x, path=tmp_path / "model.so")
    assert_close([torch.tensor(y) for y in kiln.load(tmp_path / "model.so")(x)], [*function(x)])


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_pt2_export_quantisation(is_dynamic, tmp_path):
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(128, 10)
    x = torch.randn(2, 3, 6, 6)
    quantiser = x86.X86InductorQuantizer()
    quantiser.set_global(x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic))
    model = prepare_pt2e(torch.export.export(nn.Sequential(*layers), (x,)).module(), quantiser)
    model(x)
    model = convert_pt2e(model)
    assert "dequantize_per_channel" in model.code
    assert_close(exported(model, [x], tmp_path)(x), model(x))


def test_ops_that_are_defined_after_the_first_export(tmp_path):
    """As torchao's are, if it is imported late."""
    x = torch.randn(3)
    exported(nn.ReLU(), [x], tmp_path)
    with torch.library._scoped_library("late", "DEF") as library:
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: x + x, "CompositeImplicitAutograd")
        assert_close(exported(Model(lambda x: torch.ops.late.twice(x)), [x], tmp_path)(x), x + x)
