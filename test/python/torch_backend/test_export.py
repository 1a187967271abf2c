"""kiln.export of torch.export programs."""

import re
import subprocess
from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing import assert_close

import kiln
from kiln import _tools


class Recorder(nn.Module):
    """Has weights, a constant, a buffer that it updates and an input that it updates."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 3)
        self.history = nn.Buffer(torch.zeros(5, 3))

    def forward(self, features, step, *, gain=2):
        row = self.project(features) * gain + torch.tensor([1.0, 2.0, 3.0])
        self.history[step] = row.detach()
        step += 1
        return {"row": row.T, "total": self.history.sum(0)}


def exported(model, tmp_path, *examples, suffix=".so", **arguments):
    path = tmp_path / f"model{suffix}"
    kiln.export(torch.export.export(model, examples, **arguments), path=path)
    return kiln.load(path) if suffix == ".so" else kiln.compile(path)


@pytest.mark.parametrize("suffix", [".so", ".pb"])
def test_state_is_updated_in_place(tmp_path, suffix):
    model = Recorder()
    examples = torch.randn(1, 4), torch.tensor([0])
    program = exported(model, tmp_path, *examples, suffix=suffix, kwargs={"gain": 3})
    assert [argument.name for argument in program.arguments] == ["history", "features", "step"]
    assert [result.alias for result in program.results] == [None, None, 0, 2]

    history, step, eager_step = torch.zeros(5, 3), torch.tensor([0]), torch.tensor([0])
    for features in torch.randn(3, 1, 4):
        row, total, *_ = program(history, features, step, out=[None, None, history, step])
        expected = model(features, eager_step, gain=3)
        assert_close({"row": torch.tensor(row), "total": torch.tensor(total)}, expected)
    assert_close((history, step), (model.history, eager_step))


def test_the_caller_may_be_in_fake_mode(tmp_path):
    with FakeTensorMode():
        program = torch.export.export(nn.Softplus(), (torch.empty(3),))
        kiln.export(program, path=tmp_path / "model.so")
    x = torch.randn(3)
    assert_close(torch.tensor(kiln.load(tmp_path / "model.so")(x)), nn.Softplus()(x))


def test_the_header_names_the_arguments(tmp_path):
    examples = torch.randn(1, 4), torch.tensor([0])
    kiln.export(Recorder(), *examples, path=tmp_path / "recorder.o", name="recorder")
    fields = re.findall(r"const (\w+)\* (\w+);", (tmp_path / "recorder.h").read_text())
    assert fields == [("float", "history"), ("float", "features"), ("int64_t", "step")]


@torch.no_grad()
def test_a_network_takes_row_major_arrays_of_its_examples_size(tmp_path):
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 2)
    model = nn.Sequential(*layers).eval()
    x = torch.randn(5, 3, 8, 8).to(memory_format=torch.channels_last)
    program = exported(model, tmp_path, x)
    assert_close(torch.tensor(program(x.contiguous())), model(x))


def test_views_that_rely_on_the_strides_of_the_example(tmp_path):
    class Pixels(nn.Module):
        def forward(self, x):
            return x.permute(0, 2, 3, 1).reshape(-1, 3) * 2, x.as_strided([4], [2]) + 1

    x = torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last)
    results = exported(Pixels(), tmp_path, x)(x.contiguous())
    assert_close(tuple(map(torch.tensor, results)), Pixels()(x))


@pytest.mark.parametrize("size", [4, 1])
def test_a_copy_into_a_buffer_casts_and_broadcasts(tmp_path, size):
    class Latch(nn.Module):
        def __init__(self):
            super().__init__()
            self.held = nn.Buffer(torch.zeros(4))

        def forward(self, x):
            before = self.held + 1
            self.held.copy_(x * 2)
            return before

    x, held = torch.ones(size, dtype=torch.int32), torch.zeros(4)
    exported(Latch(), tmp_path, x)(held, x, out=[None, held])
    assert held.tolist() == [2] * 4


def test_random_numbers_come_from_a_seed_argument(tmp_path):
    x = torch.ones(1000)
    program = exported(nn.Dropout(), tmp_path, x)
    assert program.arguments[-1].name == "seed"
    assert np.array_equal(program(x, 1), program(x, 1))
    assert not np.array_equal(program(x, 1), program(x, 2))


def test_an_unsupported_op_is_named(tmp_path):
    class Gamma(nn.Module):
        def forward(self, x):
            return x.lgamma()

    with pytest.raises(kiln.Error, match="aten.lgamma"):
        exported(Gamma(), tmp_path, torch.ones(3))


def test_a_saved_program_must_be_loaded_first(tmp_path):
    path = tmp_path / "model.pt2"
    torch.export.save(torch.export.export(torch.nn.ReLU(), (torch.ones(2),)), path)
    with pytest.raises(kiln.Error, match="model.pt2: .* torch.export archive.*torch.export.load"):
        kiln.export(path, path=tmp_path / "model.o")


@pytest.mark.parametrize("suffix", [".so", ".pb"])
def test_denormals_are_kept(tmp_path, suffix):
    class Log(nn.Module):
        def forward(self, x):
            return x.log(), x * 2

    x = torch.full([3], 1e-40)
    results = exported(Log(), tmp_path, x, suffix=suffix)(x)
    assert_close(tuple(map(torch.tensor, results)), Log()(x), atol=0, rtol=1e-6)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 4)
        self.cache = nn.Buffer(torch.zeros(3, 4))

    def forward(self, token, position, divisor):
        self.cache[position] = self.embed(token // divisor).detach()
        return self.cache.sum()


@pytest.mark.parametrize("suffix", [".so", ".pb"])
def test_a_bad_value_fails_the_call_and_leaves_the_state(tmp_path, suffix):
    model, cache = Decoder(), torch.zeros(3, 4)
    program = exported(model, tmp_path, *(torch.tensor([1]) for _ in range(3)), suffix=suffix)
    for inputs, cause in (
        ([10, 0, 1], "index 10 is out of bounds for a dimension of size 10 in aten.embedding"),
        ([-1, 0, 1], "index -1 is out of bounds"),
        ([1, 3, 1], "index 3 is out of bounds for a dimension of size 3 in aten.index_put"),
        ([1, 0, 0], "an integer is divided by zero"),
    ):
        with pytest.raises(kiln.Error, match=cause):
            program(cache, *torch.tensor(inputs)[:, None], out=[None, cache])
        assert not cache.any()
    inputs = torch.tensor([[9], [-1], [1]])
    program(cache, *inputs, out=[None, cache])
    model(*inputs)
    assert_close(cache, model.cache)


def test_weights_keep_their_names_and_tied_ones_are_one(tmp_path):
    model = nn.Sequential(OrderedDict(embed=nn.Embedding(9, 4), head=nn.Linear(4, 9)))
    model.head.weight = model.embed.weight
    tokens = torch.tensor([1, 7])
    program = exported(model, tmp_path, tokens, suffix=".pb")
    assert_close(torch.from_numpy(program(tokens.numpy())), model(tokens))
    command = [_tools.PREFIX / "bin/hlo-opt", tmp_path / "model.pb"]
    names = re.findall(r"%(\S+) = f32\[9\S* constant", subprocess.check_output(command, text=True))
    assert sorted(names) == ["embed.weight", "head.bias"]
