"""Ranks sentences by their similarity to the first, with all-MiniLM-L6-v2 compiled by Kiln."""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import kiln

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH, LENGTH = 32, 256
SENTENCES = [
    "How do I make my program run faster?",
    "The soup needs more salt.",
    "A profiler shows where the code spends its time.",
    "Our train to Lisbon leaves at noon.",
]


class Embedder(torch.nn.Module):
    """Averages the encoder's states over each sentence's tokens, and scales that to length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(MODEL)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(dim=1))


def export(path: Path) -> None:
    """Writes one library for every batch and length up to the bounds."""
    dims = torch.export.Dim("batch", max=BATCH), torch.export.Dim("length", max=LENGTH)
    tokens, mask = (torch.ones(2, 8, dtype=torch.int64) for _ in range(2))
    kiln.export(Embedder().eval(), tokens, mask, dynamic_shapes=(dims, dims), path=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--library", type=Path, default="minilm.so", help="written if missing")
    arguments = parser.parse_args()
    sentences = arguments.sentences
    if not arguments.library.exists():
        export(arguments.library)

    embed, tokenizer = kiln.load(arguments.library), AutoTokenizer.from_pretrained(MODEL)
    batches = (
        tokenizer(
            sentences[i : i + BATCH],
            padding=True,
            truncation=True,
            max_length=LENGTH,
            return_tensors="np",
        )
        for i in range(0, len(sentences), BATCH)
    )
    embeddings = np.concatenate([embed(x.input_ids, x.attention_mask) for x in batches])
    similarities = (embeddings @ embeddings[0]).tolist()
    for similarity, sentence in sorted(zip(similarities, sentences, strict=True), reverse=True):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
