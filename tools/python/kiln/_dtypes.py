"""The NumPy dtype of each element type, by its name in HLO and by its code in DLPack."""

from typing import Any

import ml_dtypes
import numpy as np

# A DLPack type is a code and a width. Types under a byte have none: DLPack packs them.
_TYPES: list[tuple[str, Any, tuple[int, int] | None]] = [
    ("pred", np.bool_, (6, 8)),
    ("s2", ml_dtypes.int2, None),
    ("s4", ml_dtypes.int4, None),
    ("s8", np.int8, (0, 8)),
    ("s16", np.int16, (0, 16)),
    ("s32", np.int32, (0, 32)),
    ("s64", np.int64, (0, 64)),
    ("u2", ml_dtypes.uint2, None),
    ("u4", ml_dtypes.uint4, None),
    ("u8", np.uint8, (1, 8)),
    ("u16", np.uint16, (1, 16)),
    ("u32", np.uint32, (1, 32)),
    ("u64", np.uint64, (1, 64)),
    ("f4e2m1fn", ml_dtypes.float4_e2m1fn, None),
    ("f6e2m3fn", ml_dtypes.float6_e2m3fn, None),
    ("f6e3m2fn", ml_dtypes.float6_e3m2fn, None),
    ("f8e3m4", ml_dtypes.float8_e3m4, (7, 8)),
    ("f8e4m3", ml_dtypes.float8_e4m3, (8, 8)),
    ("f8e4m3b11fnuz", ml_dtypes.float8_e4m3b11fnuz, (9, 8)),
    ("f8e4m3fn", ml_dtypes.float8_e4m3fn, (10, 8)),
    ("f8e4m3fnuz", ml_dtypes.float8_e4m3fnuz, (11, 8)),
    ("f8e5m2", ml_dtypes.float8_e5m2, (12, 8)),
    ("f8e5m2fnuz", ml_dtypes.float8_e5m2fnuz, (13, 8)),
    ("f8e5m3fnu", ml_dtypes.float8_e5m3fnu, None),
    ("f8e8m0fnu", ml_dtypes.float8_e8m0fnu, (14, 8)),
    ("bf16", ml_dtypes.bfloat16, (4, 16)),
    ("f16", np.float16, (2, 16)),
    ("f32", np.float32, (2, 32)),
    ("f64", np.float64, (2, 64)),
    ("c64", np.complex64, (5, 64)),
    ("c128", np.complex128, (5, 128)),
]

BY_HLO_NAME = {name: np.dtype(scalar) for name, scalar, _ in _TYPES}
BY_DLPACK_TYPE = {dlpack: np.dtype(scalar) for _, scalar, dlpack in _TYPES if dlpack}
