"""docs/examples/chat, around small models with random weights and a tokenizer that is made here."""

import importlib
import random
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers

EXAMPLE = Path(__file__).parents[3] / "docs/examples/chat"
TEXTS = [
    "It's 1984, isn't it?  They'll  say   we've 3.14159 of DON'T\t\ttabs \n\n  lines \r\n",
    "naïve café, Größe, e\u0301, Ελλάδα, привет, שלום, ٣٤٥ ½ Ⅷ, 日本語。「はい」 한국어",
    "👩‍👩‍👧 🙂🙂 — “quoted”… a\u00a0b\u2003\u2003c\u0085d \x04\x00 aaaaaaa <end><en<end>d> <|x|>",
]
TEMPLATE = (
    "Be brief.<end>{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
ENCODE = """
#include <iostream>
#include "tokenizer.h"
int main() {
  const Tokenizer tokenizer;
  for (std::string text; std::getline(std::cin, text, '\\xff'); std::cout << "\\n")
    for (const int64_t token : tokenizer.Encode(text)) std::cout << token << " ";
}
"""


@pytest.fixture
def vocabulary(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return importlib.import_module("vocabulary")


def trained_tokenizer(*steps, use_regex=True):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    # Merges that cross words show any difference in how text is split.
    tokenizer.pre_tokenizer, tokenizer.decoder = byte_level, tokenizers.decoders.ByteLevel()
    special = ["<end>", "<|x|>"]
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=250, special_tokens=special)
    tokenizer.train_from_iterator(TEXTS, trainer)
    byte_level.use_regex = use_regex
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*steps, byte_level])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")


def assert_encodes_alike(tokenizer, header, folder, texts):
    (folder / "vocabulary.h").write_text(header)
    (folder / "encode.cc").write_text(ENCODE)
    command = ["c++", "-std=c++20", "encode.cc", "-I.", f"-I{EXAMPLE}", "-lpcre2-8"]
    subprocess.run(command, cwd=folder, check=True)
    data = b"".join(text.encode() + b"\xff" for text in texts)
    lines = subprocess.check_output(folder / "a.out", input=data).splitlines()
    for text, line in zip(texts, lines, strict=True):
        assert [*map(int, line.split())] == tokenizer.encode(text, add_special_tokens=False), text


def mixed_texts(count):
    rng, source = random.Random(0), "".join(TEXTS)
    starts = (rng.choices(range(len(source)), k=8) for _ in range(count))
    return TEXTS + ["".join(source[i : i + rng.randint(1, 9)] for i in each) for each in starts]


@pytest.mark.parametrize("splitting", ["digits", "pattern"])
def test_tokens_are_those_of_hugging_face(tmp_path, vocabulary, splitting):
    if splitting == "digits":
        tokenizer = trained_tokenizer(pre_tokenizers.Digits(individual_digits=True))
    else:
        pattern = tokenizers.Regex(r"(?i:'t)|\p{N}{1,3}|\s?\p{L}+")
        tokenizer = trained_tokenizer(pre_tokenizers.Split(pattern, "isolated"), use_regex=False)
    assert_encodes_alike(tokenizer, vocabulary.header(tokenizer, None), tmp_path, mixed_texts(500))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_tokens_of_real_models(tmp_path, vocabulary, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [*mixed_texts(5000), "<|im_start|>a<|endoftext|> <|im_end|>\n"]
    assert_encodes_alike(tokenizer, vocabulary.header(tokenizer, None), tmp_path, texts)


@pytest.mark.parametrize(
    ("part", "value", "named"),
    [
        ("model", tokenizers.models.WordPiece({"<end>": 0}), "the model WordPiece"),
        ("normalizer", tokenizers.normalizers.Lowercase(), "the normalizer Lowercase"),
        ("pre_tokenizer", pre_tokenizers.Metaspace(), "the pre-tokenizer .*Metaspace"),
    ],
)
def test_other_tokenizers_are_refused(vocabulary, part, value, named):
    tokenizer = trained_tokenizer()
    setattr(tokenizer.backend_tokenizer, part, value)
    with pytest.raises(SystemExit, match=named):
        vocabulary.header(tokenizer, None)


def build(model, tokenizer, folder):
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    subprocess.run([sys.executable, EXAMPLE / "build.py", folder / "model", folder], check=True)
    return [folder / "chat", "--temperature=0", "--tokens=12"]


def greedy(model, tokens):
    text = model.generate(torch.tensor([tokens]), max_new_tokens=12, do_sample=False)[0].tolist()
    return [token for token in text[len(tokens) :] if token != model.config.eos_token_id]


def assert_prints(command, messages, replies):
    """A reply may end within a character, so this compares only ASCII."""
    printed = subprocess.check_output(command, input="\n".join(messages).encode())
    expected = "".join(reply + "\n" for reply in replies).encode()
    assert printed.decode("ascii", "ignore") == expected.decode("ascii", "ignore")


def test_a_conversation_goes_as_in_pytorch(tmp_path):
    tokenizer = trained_tokenizer()
    tokenizer.chat_template = TEMPLATE
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), initializer_range=0.5, eos_token_id=0, **sizes, **heads
    )
    model = transformers.LlamaForCausalLM(config).eval()
    # The second takes prefill several calls.
    messages, tokens, replies = ["say 3", "we've 4 tabs " * 90, "café?"], [], []
    for message in messages:
        opening = "" if tokens else "Be brief."
        tokens += tokenizer.encode(f"{opening}<end>user: {message}<end>assistant: ")
        tokens += (reply := greedy(model, tokens))
        replies.append(tokenizer.decode(reply))
    assert len(tokens) > 600
    assert_prints(build(model, tokenizer, tmp_path), messages, replies)


def test_a_model_without_a_template_continues_each_line(tmp_path):
    tokenizer = trained_tokenizer()
    sizes = {"n_embd": 32, "n_head": 2, "n_layer": 2, "n_positions": 64}
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), initializer_range=0.5, bos_token_id=0, eos_token_id=0, **sizes
    )
    model, lines = transformers.GPT2LMHeadModel(config).eval(), ["They'll say", "a"]
    replies = [line + tokenizer.decode(greedy(model, tokenizer.encode(line))) for line in lines]
    assert_prints(build(model, tokenizer, tmp_path), lines, replies)
