"""Calls the server with NVIDIA's client, whose default is the binary tensor extension."""

import ml_dtypes
import numpy as np
import tritonclient.http as triton
from serving import compile_entry, serve
from tritonclient.utils import np_to_triton_dtype

SPECIAL = [[1.5, np.inf, -np.inf], [np.nan, -0.0, 2]]
ARRAYS = {
    "f32[2,3]": np.array(SPECIAL, np.float32),
    "f16[2,3]": np.array(SPECIAL, np.float16),
    "bf16[2,3]": np.array(SPECIAL, ml_dtypes.bfloat16),
    "pred[3]": np.array([True, False, True]),
    "u64[]": np.array(2**64 - 1, np.uint64),
    "s8[0]": np.zeros(0, np.int8),
    "f64[300,300]": np.arange(90_000.0).reshape(300, 300),
}
names = [f"x{i}" for i in range(len(ARRAYS))]
parameters = " ".join(f"x{i} = {shape} parameter({i})" for i, shape in enumerate(ARRAYS))
compile_entry(f"{parameters} ROOT t = tuple({', '.join(names)})", "m.so")


def inputs(as_json=()):
    """Last first, so that their bytes are not in the model's order."""
    for name, array in reversed(list(zip(names, ARRAYS.values(), strict=True))):
        given = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        yield given.set_data_from_numpy(array, binary_data=name not in as_json)


def check(result):
    for i, array in enumerate(ARRAYS.values()):
        got = result.as_numpy(f"result.{i}")
        assert (got.dtype, got.shape, got.tobytes()) == (array.dtype, array.shape, array.tobytes())


with serve("m=m.so") as (_, port), triton.InferenceServerClient(f"127.0.0.1:{port}") as client:
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("m")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert [each["name"] for each in client.get_model_metadata("m")["inputs"]] == names
    result = client.infer("m", list(inputs()))
    assert result.get_output("result.0")["parameters"] == {"binary_data_size": 24}
    check(result)

    client.load_model("m")
    outputs = [
        triton.InferRequestedOutput(f"result.{i}", binary_data=i not in (0, 4))
        for i in range(len(names))
    ]
    result = client.infer("m", list(inputs(as_json=("x0", "x3"))), outputs=outputs, request_id="7")
    assert result.get_response()["id"] == "7" and "data" in result.get_output("result.0")
    check(result)
    check(
        client.infer(
            "m",
            list(inputs()),
            request_compression_algorithm="gzip",
            response_compression_algorithm="gzip",
        )
    )
