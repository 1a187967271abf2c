"""Writes a tokenizer and its chat template as C++ tables, which take no time to load."""

import itertools
import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from transformers.convert_slow_tokenizer import bytes_to_unicode

# What a ByteLevel step splits by.
WORDS = r"'(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+"


def refuse(what: str) -> NoReturn:
    sys.exit(f"this example reads only plain byte-level BPE, not a tokenizer with {what}")


def patterns(step: dict[str, Any] | None) -> Iterator[str]:
    """Each splits the pieces that the one before it left."""
    match step:
        case {"type": "Sequence", "pretokenizers": steps}:
            for each in steps:
                yield from patterns(each)
        case {"type": "Digits", "individual_digits": singly}:
            yield r"\p{N}" if singly else r"\p{N}+"
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
            yield pattern
        case {"type": "ByteLevel", "add_prefix_space": False, "use_regex": splits}:
            yield from [WORDS] if splits else []
        case _:
            refuse(f"the pre-tokenizer {step}")


def check(description: dict[str, Any]) -> None:
    model = description["model"]
    if model["type"] != "BPE":
        refuse(f"the model {model['type']}")
    if description["normalizer"]:
        refuse(f"the normalizer {description['normalizer']['type']}")
    if (description["decoder"] or {}).get("type") != "ByteLevel":
        refuse("a decoder other than ByteLevel")
    unusual = "dropout ignore_merges continuing_subword_prefix end_of_word_suffix"
    unusual += " lstrip rstrip single_word"
    for part, option in itertools.product([model, *description["added_tokens"]], unusual.split()):
        if part.get(option):
            refuse(option)


def template(tokenizer: Any) -> tuple[str, str, str]:
    """What comes before the first message, after any message, and between a reply and the next."""
    if not tokenizer.chat_template:
        return tokenizer.decode(tokenizer("").input_ids), "", ""
    mark = "KILN0MESSAGE"
    turns = [{"role": role, "content": mark} for role in ("user", "assistant", "user")]
    text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    first, before_reply, between, last = text.split(mark)
    if last != before_reply:
        sys.exit("this example needs a chat template that leaves earlier turns as they were")
    return first, last, between


def literal(text: str | bytes) -> str:
    data = text.encode() if isinstance(text, str) else text
    return '"' + re.sub(rb"[^\w ]", lambda byte: b"\\%03o" % byte[0][0], data).decode() + '"'


def table(declaration: str, items: Iterable[object]) -> str:
    return f"constexpr {declaration} = {{\n" + "".join(f"{x},\n" for x in items) + "};\n"


def header(tokenizer: Any, stops: int | list[int] | None) -> str:
    """tokenizer.h and main.cc say what the tables mean."""
    description = json.loads(tokenizer.backend_tokenizer.to_str())
    check(description)
    ids, letters = description["model"]["vocab"], bytes_to_unicode()
    byte_of = {letter: byte for byte, letter in letters.items()}
    added = {token["id"]: token["content"] for token in description["added_tokens"]}
    texts = {i: bytes(map(byte_of.__getitem__, x)) for x, i in ids.items() if i not in added}
    texts |= {i: text.encode() for i, text in added.items()}
    pieces = [texts.get(i, b"") for i in range(max(texts) + 1)]
    ranks = {(a, b): rank for rank, (a, b) in enumerate(description["model"]["merges"])}
    merges = sorted((ids[a], ids[b], rank, ids[a + b]) for (a, b), rank in ranks.items())
    any_added = "|".join(map(re.escape, sorted(added.values(), key=len, reverse=True)))
    splitters = [any_added or "(?!)", *patterns(description["pre_tokenizer"])]
    ends = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id} - {None}
    first, last, between = map(literal, template(tokenizer))
    return "".join(
        [
            "constexpr char kTexts[] =\n" + "\n".join(map(literal, pieces)) + ";\n",
            table("int kTextStarts[]", itertools.accumulate(map(len, pieces), initial=0)),
            table("int kByteTokens[]", (ids.get(letters[byte], -1) for byte in range(256))),
            table("int kMerges[][4]", ("{{{}, {}, {}, {}}}".format(*row) for row in merges)),
            table("const char* kPatterns[]", map(literal, splitters)),
            table(f"std::array<int, {len(added)}> kAddedTokens", added),
            table(f"std::array<int, {len(ends)}> kStopTokens", sorted(ends)),
            f"constexpr bool kHasTurns = {'true' if tokenizer.chat_template else 'false'};\n",
            f"constexpr char kOpening[] = {first}, kBeforeReply[] = {last};\n",
            f"constexpr char kAfterReply[] = {between};\n",
        ]
    )
