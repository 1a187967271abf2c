"""Sends the server unusual and bad requests."""

import math
import subprocess

from serving import INFER, call, compile_entry, connect, expect_error, infer, request, serve

TYPES = {"FP16": "f16", "BF16": "bf16", "FP32": "f32", "FP64": "f64", "INT32": "s32"}
for name, element in TYPES.items():
    compile_entry(f"x = {element}[2,3] parameter(0) ROOT y = negate(x)", f"{name}.so")
compile_entry(
    "x = s32[] parameter(0) v = s32[4] iota(), iota_dimension=0 "
    "d = s32[<=4] set-dimension-size(v, x), dimensions={0} "
    "ROOT n = s32[] get-dimension-size(d), dimensions={0}",
    "sized.so",
)
SHAPE, SIX = [2, 3], [1, 2, 3, 4, 5, 6]


def route(name):
    return f"/v2/models/{name}/infer"


models = [f"{name}={name}.so" for name in (*TYPES, "sized")]
with serve("m=FP32.so", *models) as (_, port):
    connection = connect(port)

    def refuses(body, cause, status=400, to=INFER, headers=None):
        expect_error(call(connection, to, body, headers), status, cause)

    assert infer(connection, "FP32", SHAPE, [SIX[:3], SIX[3:]]) == [-x for x in SIX]
    for name in ("FP16", "BF16", "FP32", "FP64"):
        given = [math.inf, -math.inf, math.nan, "Infinity", "-Infinity", "NaN"]
        answer = infer(connection, name, SHAPE, given, route(name))
        assert answer == ["-Infinity", "Infinity", "NaN"] * 2, answer
    assert (
        call(connection, INFER, '{"id": "\\"NaN[",' + request("FP32", SHAPE, data=SIX)[1:])[1]["id"]
        == '"NaN['
    )

    assert infer(connection, "FP16", SHAPE, [65519] * 6, route("FP16")) == [-65504] * 6
    assert infer(connection, "FP32", SHAPE, [3.4028235e38] * 6) == [-(2 - 2**-23) * 2**127] * 6
    for name, value in [
        ("FP16", 65520),
        ("BF16", 3.4e38),
        ("FP32", 1e39),
        ("FP32", -1e39),
        ("FP32", None),
        ("FP32", "1"),
        ("INT32", 2**31),
        ("INT32", 1.5),
        ("INT32", math.nan),
    ]:
        refuses(request(name, SHAPE, data=[value] * 6), f"which is no {name}", to=route(name))
    refuses(
        request("FP64", SHAPE, data=SIX).replace("5", "1e999"), "out of range", to=route("FP64")
    )

    for data in (
        [[1, 2], [3, 4], [5, 6]],
        [[1, 2], [3, 4, 5, 6]],
        [SIX],
        [[1, 2, 3], 4],
        [[[1], [2], [3]]] * 2,
    ):
        refuses(request("FP32", SHAPE, data=data), "nested as its shape [2,3]")
    refuses(request("FP32", SHAPE, data=[1, 2, 3, 4, 5, [6]]), "which is no FP32")
    refuses(request("FP32", SHAPE, data=SIX[1:]), "5 elements, not 6")
    refuses(request("FP32", SHAPE, data=[{}] * 1_000_000), "1000000 elements, not 6")
    refuses(request("FP32", SHAPE, data=SIX, name="y"), "input x is missing")
    refuses(request("INT32", SHAPE, data=SIX), "FP32")
    refuses(request("FP32", [6], data=SIX), "shape [2,3]")
    refuses(request("FP32", SHAPE), "either data or")
    refuses("{", "not JSON")
    refuses('"\\', "not JSON")
    refuses("[" * 1000, "nested too deeply")
    refuses("[]", "list called inputs")
    refuses(" " * (16 << 20) + " ", "over 16777216 bytes", 413)
    refuses("{}", "no such model", 404, route("other"))
    refuses(None, "no such route", 404)

    refuses(request("INT32", [], data=[5]), "bound", to=route("sized"))
    assert infer(connection, "INT32", [], [3], route("sized")) == [3]

    for size, sent, length, cause in [
        (20, 20, None, "binary_data_size 24"),
        (24, 20, None, "ends before"),
        (24, 28, None, "4 bytes belong to no input"),
        (24, 24, 1000, "shorter than the JSON"),
        (24, 24, -1, "is no size"),
    ]:
        text = request("FP32", SHAPE, parameters={"binary_data_size": size}).encode()
        refuses(
            text + bytes(sent),
            cause,
            headers={"Inference-Header-Content-Length": length or len(text)},
        )

    assert call(connection, "/v2/models/m")[1]["inputs"][0]["shape"] == SHAPE
    second = subprocess.run(["kiln-server", f"--port={port}", "m=FP32.so"], timeout=60, check=False)
    assert second.returncode == 1
