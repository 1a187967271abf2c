"""Serves the module in the first argument, whose sizes each request chooses."""

import json
import struct
import subprocess
import sys

from serving import INFER, call, connect, expect_error, serve

subprocess.run(["hlo-compile", sys.argv[1], "-o", "symbolic.so"], check=True)


def tensor(name, shape, data):
    is_binary = isinstance(data, bytes)
    content = {"parameters": {"binary_data_size": len(data)}} if is_binary else {"data": data}
    return {"name": name, "datatype": "FP32", "shape": shape, **content}


def request(x_shape, cache_shape, x, cache):
    return json.dumps({"inputs": [tensor("cache", cache_shape, cache), tensor("x", x_shape, x)]})


with serve("m=symbolic.so") as (_, port):
    connection = connect(port)
    _, model = call(connection, "/v2/models/m")
    for side in ("inputs", "outputs"):
        assert [tensor["shape"] for tensor in model[side]] == [[-1, -1], [2, -1]], model

    def outputs(body, headers=None):
        status, answer = call(connection, INFER, body, headers)
        assert status == 200, answer
        return [(output["shape"], output["data"]) for output in answer["outputs"]]

    for rows in range(5):
        for columns in range(1, 4):
            x, cache = list(range(rows * columns)), list(range(2 * columns))
            assert outputs(request([rows, columns], [2, columns], x, cache)) == [
                ([rows, columns], [2 * value for value in x]),
                ([2, columns], [value + rows for value in cache]),
            ]

    raw = struct.pack("2f", 1, 2)
    text = request([1, 2], [2, 2], raw, [[1, 2], [3, 4]]).encode()
    answer = outputs(text + raw, {"Inference-Header-Content-Length": str(len(text))})
    assert answer == [([1, 2], [2, 4]), ([2, 2], [2, 3, 4, 5])], answer

    for x_shape, cache_shape, cause in [
        ([5, 1], [2, 1], "the size batch is 5, but must be from 0 to 4"),
        ([2**63 - 1, 1], [2, 1], "dimension 0 of argument 0 (x)"),
        ([1, 1], [2, 2], "(cache) is 2, but must be new, where new = 1"),
        ([2, 1], [2, 1], "input x has 1 elements, not 2"),
        ([1, 1], [1, 1], "input cache must have the shape [2,-1]"),
        *[(bad, [2, 1], "shape [-1,-1]") for bad in ([-1, 1], [1], [1.5, 1], [2**63, 1], None)],
    ]:
        expect_error(
            call(connection, INFER, request(x_shape, cache_shape, [1], [1, 2])), 400, cause
        )
