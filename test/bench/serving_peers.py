"""A BERT-like model in ONNX Runtime and in OpenVINO, in f32, for any batch and length.

Each peer is a generator of (setting, function of tokens and mask), so that the caller can keep the
fastest setting.
"""

# ruff: noqa: E402
import copy
import os
import sys

# Neither peer is to report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

import onnxruntime
import openvino
import torch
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


def onnxruntime_settings(model, examples, threads, folder):
    def served(path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda *arrays: session.run(None, dict(zip(NAMES, arrays, strict=True)))[0]

    config, fusions = model.encoder.config, FusionOptions("bert")
    # It fails on these graphs, and then no sum would be fused with its layer norm.
    fusions.enable_shape_inference = False
    for attention in ("sdpa", "eager"):
        path = export_onnx(model, examples, attention, folder)
        yield attention, served(path)
        fused = optimizer.optimize_model(
            str(path), "bert", config.num_attention_heads, config.hidden_size, fusions
        )
        fused.save_model_to_file(str(path.with_suffix(".fused.onnx")))
        yield f"{attention}, transformer optimiser", served(path.with_suffix(".fused.onnx"))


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
