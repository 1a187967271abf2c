"""The transformer modules of torch.nn, which call fused ops for inference."""

import pytest
import torch
from against_eager import assert_as_eager, compiled
from torch import nn
from torch.testing import assert_close

import kiln

CAUSAL = torch.ones(5, 5).triu(1).bool()
PADDING = torch.arange(5) >= torch.tensor([[5], [3]])


@pytest.fixture(autouse=True)
def inference():
    with torch.no_grad():
        yield


def for_inference(model):
    """Biases start as zeros and scales as ones, which would hide a mix-up."""
    for parameter in model.parameters():
        parameter.normal_(std=0.3)
    return model.eval()


def sequences():
    return [torch.randn(2, 5, 8)]


@pytest.mark.parametrize(
    ("settings", "masks"),
    [
        ({}, {}),
        ({"activation": "gelu", "layer_norm_eps": 0.1}, {"src_key_padding_mask": PADDING}),
        ({"norm_first": True}, {"src_mask": CAUSAL, "src_key_padding_mask": PADDING}),
        ({}, {"src_mask": CAUSAL * 0.5}),
    ],
)
def test_encoder_layer(settings, masks):
    layer = for_inference(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **settings))
    assert_as_eager(lambda x: layer(x, **masks), sequences)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"need_weights": False, "attn_mask": CAUSAL},
        {"average_attn_weights": False, "key_padding_mask": PADDING},
    ],
)
def test_multihead_attention(arguments):
    attention = for_inference(nn.MultiheadAttention(8, 2, batch_first=True))
    assert_as_eager(lambda x: attention(x, x, x, **arguments), sequences)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_whole_transformer_of_any_length():
    model = for_inference(nn.Transformer(8, 2, 1, 1, 16, batch_first=True))
    fast = compiled(model, dynamic=True)
    for length in (5, 4):
        inputs, padding = (torch.randn(2, length, 8), torch.randn(2, 3, 8)), PADDING[:, :length]
        masks = dict.fromkeys(["src_key_padding_mask", "memory_key_padding_mask"], padding.clone())
        assert_close(fast(*inputs, **masks), model(*inputs, **masks))


def test_an_exported_encoder(tmp_path):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, (x,) = for_inference(nn.TransformerEncoder(layer, 2)), sequences()
    kiln.export(torch.export.export(model, (x,)), path=tmp_path / "encoder.so")
    assert_close(torch.from_numpy(kiln.load(tmp_path / "encoder.so")(x)), model(x))


def test_padding_is_as_on_eagers_ordinary_path():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, (x,) = for_inference(nn.TransformerEncoder(layer, 2)), sequences()
    padding = torch.arange(5) >= torch.tensor([[3], [0]])
    result = compiled(model)(x, src_key_padding_mask=padding)
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        assert_close(result, model(x, src_key_padding_mask=padding))
    finally:
        torch.backends.mha.set_fastpath_enabled(True)
