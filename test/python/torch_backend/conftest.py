import weakref

import pytest
import torch

from kiln._torch import _program


@pytest.fixture(autouse=True)
def fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)
    # On a busy machine, OpenMP's threads spend most of their time waiting for each other.
    torch.set_num_threads(1)


@pytest.fixture
def compilations(monkeypatch):
    """A weak reference to each program that the backend makes."""
    made, initialise = [], _program.Program.__init__

    def record(program, *arguments):
        initialise(program, *arguments)
        made.append(weakref.ref(program))

    monkeypatch.setattr(_program.Program, "__init__", record)
    return made
