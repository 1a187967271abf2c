"""A BERT-like model in ONNX Runtime and in OpenVINO, for any batch and length.

Each peer is a generator of (setting, function of tokens and mask), so that the caller can keep the
fastest setting. They are in f32 unless their names say otherwise.
"""

# ruff: noqa: E402
import copy
import os
import sys

# Neither peer is to report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

import onnx
import onnxruntime
import openvino
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

NAMES = ["tokens", "mask"]


def export_onnx(model, examples, attention, folder):
    """`attention` is the name of an implementation in `transformers`."""
    path = folder / f"{attention}.onnx"
    if not path.exists():
        model = copy.deepcopy(model)
        model.encoder.set_attn_implementation(attention)
        axes = dict.fromkeys(NAMES, {0: "batch", 1: "length"})
        torch.onnx.export(model, examples, path, input_names=NAMES, dynamic_axes=axes, dynamo=False)
    return path


def onnx_graphs(model, examples, folder):
    config, fusions = model.encoder.config, FusionOptions("bert")
    # It fails on these graphs, and then no sum would be fused with its layer norm.
    fusions.enable_shape_inference = False
    for attention in ("sdpa", "eager"):
        path = export_onnx(model, examples, attention, folder)
        yield attention, path
        fused = optimizer.optimize_model(
            str(path), "bert", config.num_attention_heads, config.hidden_size, fusions
        )
        fused.save_model_to_file(str(path.with_suffix(".fused.onnx")))
        yield f"{attention}, transformer optimiser", path.with_suffix(".fused.onnx")


def onnxruntime_function(path, threads, names=NAMES):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def onnxruntime_settings(model, examples, threads, folder):
    for setting, path in onnx_graphs(model, examples, folder):
        yield setting, onnxruntime_function(path, threads)


def onnxruntime_int8_settings(model, examples, threads, folder):
    for setting, path in onnx_graphs(model, examples, folder):
        narrow = path.with_suffix(".int8.onnx")
        quantize_dynamic(path, narrow, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
        yield setting, onnxruntime_function(narrow, threads)

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    encode = onnxruntime_function(path, threads, ["input_ids", "attention_mask", "token_type_ids"])
    yield "Xenova's", lambda x, mask: (mask[:, None].astype("f") @ encode(x, mask, 0 * x))[:, 0]


def openvino_settings(model, examples, threads, folder):
    def served(converted):
        options = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            # Or it would leave out the second thread of each core.
            "ENABLE_HYPER_THREADING": True,
            # Pinning would outlast its turn.
            "ENABLE_CPU_PINNING": False,
        }
        request = openvino.Core().compile_model(converted, "CPU", options).create_infer_request()
        return lambda *arrays: request.infer(arrays, share_inputs=True)[0]

    sizes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, examples, dynamic_shapes=(sizes, sizes))
    yield "from PyTorch", served(openvino.convert_model(program, input=[[-1, -1]] * len(NAMES)))
    for attention in ("sdpa", "eager"):
        yield f"from ONNX, {attention}", served(export_onnx(model, examples, attention, folder))


PEERS = {"onnxruntime": onnxruntime_settings, "openvino": openvino_settings}
