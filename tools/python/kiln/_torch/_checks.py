"""The messages of the checks that a program makes as it runs, and eager's exception for each."""

import re

from kiln import Error

ZERO_DIVISION = "ZeroDivisionError: an integer is divided by zero"

_BAD_INDEX = re.compile(r"the index -?\d+ is out of bounds ")


def bad_index(size: int | None, op: str) -> str:
    """The program puts the index in place of the braces, and then the size if none is given."""
    shown = "{}" if size is None else size
    return f"the index {{}} is out of bounds for a dimension of size {shown} in {op}"


def as_eager(error: Error) -> Exception:
    return (IndexError if _BAD_INDEX.match(str(error)) else RuntimeError)(*error.args)
