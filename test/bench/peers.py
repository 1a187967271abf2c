"""PyTorch and ONNX Runtime on twins of some workloads: the same layers and shapes, timed only.

peers.py NAME prints {"peer": seconds} as JSON, empty where there is no twin.
Needs requirements/peers.txt.
"""

import io
import json
import os
import sys
import warnings

import onnxruntime
import torch
import torch.nn.functional as F
from timing import best_seconds
from torch import nn

CORES = len(os.sched_getaffinity(0))


class Residual(nn.Module):
    def __init__(self, body, shortcut=None):
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut or nn.Identity()

    def forward(self, x):
        return self.body(x) + self.shortcut(x)


class Attention(nn.Module):
    def __init__(self, d, heads, causal=False, context=0):
        super().__init__()
        self.qkv, self.out, self.heads, self.causal = (
            nn.Linear(d, 3 * d),
            nn.Linear(d, d),
            heads,
            causal,
        )
        self.cache = torch.randn(2, 1, heads, context, d // heads) if context else None

    def forward(self, x):
        q, k, v = self.qkv(x).view(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        if self.cache is not None:
            self.cache[0, :, :, 300:301], self.cache[1, :, :, 300:301] = k, v
            k, v = self.cache
        return self.out(
            F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
            .transpose(1, 2)
            .flatten(2)
        )


def mlp(d, approximate):
    return [nn.Linear(d, 4 * d), nn.GELU(approximate), nn.Linear(4 * d, d)]


def conv_bn(k, n_in, n_out, stride=1, groups=1):
    return nn.Sequential(
        nn.Conv2d(n_in, n_out, k, stride, k // 2, groups=groups, bias=False), nn.BatchNorm2d(n_out)
    )


def bert(d, layers, tokens):
    net = nn.Sequential(nn.Embedding(30522, d), nn.LayerNorm(d))
    for _ in range(layers):
        net.extend(
            [
                Residual([Attention(d, 12)]),
                nn.LayerNorm(d),
                Residual(mlp(d, "none")),
                nn.LayerNorm(d),
            ]
        )
    return net, torch.randint(30522, (1, tokens))


def gpt(d, layers, vocabulary, **attention):
    net = nn.Sequential(nn.Embedding(vocabulary, d))
    for _ in range(layers):
        net.extend(
            [
                Residual([nn.LayerNorm(d), Attention(d, **attention)]),
                Residual([nn.LayerNorm(d), *mlp(d, "tanh")]),
            ]
        )
    net.append(nn.Linear(d, vocabulary, bias=False))
    net[-1].weight = net[0].weight
    nn.init.normal_(net[0].weight, std=0.05)
    return net


def classifier(net, width):
    return net.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000)]), torch.randn(
        1, 3, 224, 224
    )


def resnet50():
    net, n = nn.Sequential(conv_bn(7, 3, 64, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)), 64
    for width, repeats in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for i in range(repeats):
            stride = 2 if i == 0 and width > 64 else 1
            body = [
                conv_bn(1, n, width),
                nn.ReLU(),
                conv_bn(3, width, width, stride),
                nn.ReLU(),
                conv_bn(1, width, 4 * width),
            ]
            net.extend(
                [Residual(body, conv_bn(1, n, 4 * width, stride) if i == 0 else None), nn.ReLU()]
            )
            n = 4 * width
    return classifier(net, n)


def mobilenet_v2():
    net, n = nn.Sequential(conv_bn(3, 3, 32, 2), nn.ReLU6()), 32
    for t, c, repeats, s in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for i in range(repeats):
            body = [conv_bn(1, n, n * t), nn.ReLU6()] if t > 1 else []
            body += [
                conv_bn(3, n * t, n * t, 1 if i else s, n * t),
                nn.ReLU6(),
                conv_bn(1, n * t, c),
            ]
            net.append(Residual(body) if i else nn.Sequential(*body))
            n = c
    return classifier(net.extend([conv_bn(1, n, 1280), nn.ReLU6()]), 1280)


def eager(fn, *inputs):
    return {"pytorch": torch.inference_mode()(lambda: fn(*inputs))}


def served(net, x):
    model, settings = io.BytesIO(), onnxruntime.SessionOptions()
    torch.onnx.export(net.eval(), (x,), model, input_names=["x"], dynamo=False)
    settings.intra_op_num_threads = CORES
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session, feed = onnxruntime.InferenceSession(model.getvalue(), settings), {"x": x.numpy()}
    return eager(net, x) | {"onnxruntime": lambda: session.run(None, feed)}


def trained(net, x, labels):
    optimizer = torch.optim.Adam(net.parameters(), 1e-4, fused=True)

    def step():
        optimizer.zero_grad()
        F.cross_entropy(net(x).flatten(0, -2), labels).backward()
        optimizer.step()

    return {"pytorch": step}


def small_cnn():
    layers = [
        m
        for s in ((3, 32), (32, 64), (64, 128))
        for m in (nn.Conv2d(*s, 3, padding=1, bias=False), nn.ReLU(), nn.MaxPool2d(2))
    ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(2048, 10)).to(
        memory_format=torch.channels_last
    )


TWINS = {
    "bert_base_s128": lambda: served(*bert(768, 12, 128)),
    "minilm_s32": lambda: served(*bert(384, 6, 32)),
    "resnet50": lambda: served(*resnet50()),
    "mobilenet_v2": lambda: served(*mobilenet_v2()),
    "gpt2_decode": lambda: eager(gpt(768, 12, 50257, heads=12, context=512), torch.tensor([[17]])),
    "gpt_train": lambda: trained(
        gpt(256, 4, 2048, heads=4, causal=True),
        torch.randint(2048, (4, 128)),
        torch.randint(2048, (512,)),
    ),
    "cnn_train": lambda: trained(
        small_cnn(), torch.randn(32, 32, 32, 3).permute(0, 3, 1, 2), torch.randint(10, (32,))
    ),
    "matmul_1024": lambda: eager(torch.mm, *torch.randn(2, 1024, 1024)),
    "causal_attention": lambda: eager(
        lambda *t: F.scaled_dot_product_attention(*t, is_causal=True),
        *torch.randn(3, 1, 8, 1024, 64),
    ),
    "softmax_layernorm": lambda: eager(
        lambda x, *p: F.layer_norm(x, (1024,), *p).softmax(-1),
        torch.randn(2048, 1024),
        *torch.randn(2, 1024),
    ),
    "sort_and_top_k": lambda: eager(
        lambda x, y: (x.argsort(stable=True), y.topk(40)),
        torch.randn(16, 8192),
        torch.randn(8, 50257),
    ),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(CORES)
    print(json.dumps(best_seconds(TWINS.get(sys.argv[1], dict)())))
