"""The keywords that follow from the table of options."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest

import kiln
from kiln import _options

HLO = "HloModule m ENTRY e { x = f32[3] parameter(0) ROOT y = f32[3] negate(x) }"
TABLE = Path(__file__).parents[2] / "include/kiln/options.def"


def test_the_types_for_checkers_agree_with_the_table():
    plain = {
        "bool": bool,
        "int64_t": int,
        "StringList": _options.Paths,
        "StringMap": dict[str, str],
    }
    by_value = {"PATTERN": str | Sequence[str]}
    rows = re.findall(
        r'KILN_OPTION\((\S+), (\w+), [^,]+, \w+, \w+,\s+"\w[^"]*", "([^"]*)"', TABLE.read_text()
    )
    assert _options.FileOptions.__annotations__ == {
        field: by_value.get(value)
        or plain.get(type_, _options.Path if value.startswith(("FILE", "DIR")) else str)
        for type_, field, value in rows
    }
    assert _options.FileOptions.__optional_keys__ == _options.FOR_FILE
    assert _options.Options.__optional_keys__ == _options.IN_PROCESS | _options.FOR_READING


def test_compile_uses_the_cache(tmp_path):
    entries = []
    for _ in range(2):
        negate = kiln.compile(HLO, cache=tmp_path, run_backend_only=True, verify_each_pass=True)
        assert negate(np.ones(3, np.float32)).tolist() == [-1, -1, -1]
        entries += [entry.stat().st_ino for entry in tmp_path.iterdir()]
    assert len(entries) == 2 and entries[0] == entries[1]


def test_what_cannot_be_cached_gets_a_warning_and_a_note(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "kiln"), pytest.warns(match="not cached.*dump_to"):
        kiln.compile(HLO, cache=tmp_path / "cache", dump_to=tmp_path / "dumps")
    assert "not cached: the option dump_to" in caplog.text


def test_options_reach_the_compiler_or_are_refused_by_name(tmp_path):
    with pytest.raises(kiln.Error, match="absent.so"):
        kiln.compile(HLO, plugins=tmp_path / "absent.so")
    with pytest.raises(TypeError, match="'external_weights'"):
        kiln.compile(HLO, external_weights="w")


def test_the_options_for_narrow_weights():
    for patterns, expected in (("head.*", ["head.*"]), (("a", "b"), ["a", "b"])):
        options = {"quantize": "int8", "precision": "bf16", "quantize_except": patterns}
        native = _options.to_native(options, for_file=False)
        assert [getattr(native, key) for key in options] == ["int8", "bf16", expected]
        assert kiln.compile(HLO, **options)(np.ones(3, np.float32)).tolist() == [-1, -1, -1]
