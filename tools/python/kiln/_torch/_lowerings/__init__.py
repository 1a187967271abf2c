"""The table of lowerings from ATen ops to HLO. Importing a family adds its ops."""

from . import (  # noqa: F401
    attention,
    contractions,
    creation,
    elementwise,
    indexing,
    movement,
    ordering,
    pooling,
    quantised,
    random,
    reductions,
    reflection,
)
from .table import LOWERINGS, Call, Traced

__all__ = ["LOWERINGS", "Call", "Traced"]
