"""export.py MODEL FOLDER CONTEXT writes prefill.pb, decode.pb and vocabulary.h."""

import sys
from pathlib import Path
from typing import Any

import torch
import vocabulary
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, Cache, CacheLayerMixin

import kiln

CHUNK = 512  # The most tokens that one call reads. Scratch memory grows with it.


class Layer(CacheLayerMixin):  # type: ignore[misc]
    """What the model's own code sees of one layer's cache."""

    is_compileable = True

    def __init__(self, keys: Tensor, values: Tensor, start: Tensor, positions: Tensor) -> None:
        super().__init__()
        self.keys, self.values, self.start, self.positions = keys, values, start, positions

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        self.keys.index_copy_(2, self.positions, keys.half())
        self.values.index_copy_(2, self.positions, values.half())
        return self.keys.float(), self.values.float()

    def lazy_initialization(self, keys: Tensor, values: Tensor) -> None:
        """The buffers exist already."""

    def get_seq_length(self) -> Tensor:
        return self.start

    def get_max_length(self) -> int:
        return self.keys.shape[2]

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self.get_max_length(), 0


class Step(torch.nn.Module):
    """Reads tokens from the position `start` on. For the last `scored` of them, it gives a score
    to each token that may follow.

    `cache` has the keys and values of the earlier positions, and gains those of these.
    """

    def __init__(self, model: Any, context: int, scored: int = 1) -> None:
        super().__init__()
        self.run, self.scored = model.forward, scored
        for name, part in model.named_children():  # So the weights keep their names.
            self.add_module(name, part)
        self.cache = torch.nn.Module()
        with torch.no_grad():
            layers = model(torch.tensor([[0]]), use_cache=True).cache.layers
        for i, layer in enumerate(layers):
            for name, one in (f"keys_{i}", layer.keys), (f"values_{i}", layer.values):
                shape = 1, one.shape[1], context, one.shape[3]
                self.cache.register_buffer(name, torch.zeros(shape, dtype=torch.float16))

    def forward(self, tokens: Tensor, start: Tensor) -> Tensor:
        positions = start + torch.arange(tokens.shape[0])
        buffers = [*self.cache.buffers()]
        pairs = zip(buffers[::2], buffers[1::2], strict=True)
        cache = Cache([Layer(keys, values, start, positions) for keys, values in pairs])
        output = self.run(
            tokens[None], position_ids=positions[None], cache=cache, logits_to_keep=self.scored
        )
        return output.logits[0]


def load(name: str) -> Any:
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def export(name: str, folder: Path, context: int) -> None:
    model, tokenizer = load(name), AutoTokenizer.from_pretrained(name)
    if sum(weight.nbytes for weight in model.parameters()) >= 2**31:
        sys.exit(f"{name} has {model.num_parameters():,} weights, and a module holds 2 GiB of f32")
    context = min(context, getattr(model.config, "max_position_embeddings", context))
    folder.mkdir(parents=True, exist_ok=True)
    stops = model.generation_config.eos_token_id
    (folder / "vocabulary.h").write_text(vocabulary.header(tokenizer, stops))

    examples = torch.tensor([0, 0]), torch.tensor(0)
    shapes = {0: torch.export.Dim("length", max=min(CHUNK, context))}, None
    program = torch.export.export(Step(model, context), examples, dynamic_shapes=shapes)
    kiln.export(program, path=folder / "prefill.pb")
    kiln.export(program, path=folder / "decode.pb", sizes={"length": 1})


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
