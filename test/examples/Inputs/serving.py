"""What the server's tests share. They work in the current folder."""

import contextlib
import http.client
import json
import subprocess
from pathlib import Path

INFER, LOAD = "/v2/models/m/infer", "/v2/repository/models/m/load"


def compile_entry(body, output, *flags):
    Path("m.hlo").write_text(f"HloModule m ENTRY e {{ {body} }}")
    subprocess.run(["hlo-compile", "m.hlo", "-o", output, *flags], check=True)


@contextlib.contextmanager
def serve(*words):
    """Yields the process of a kiln-server of its own, and its port."""
    command = ["kiln-server", "--port=0", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, int(server.stdout.readline().removeprefix("listening on 127.0.0.1:"))
            assert server.poll() is None
        finally:
            server.terminate()


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=120)


def _refuse(word):
    raise ValueError(f"{word} is not JSON")


def call(connection, route, body=None, headers=None):
    connection.request("GET" if body is None else "POST", route, body, headers or {})
    response = connection.getresponse()
    return response.status, json.loads(response.read(), parse_constant=_refuse)


def request(datatype, shape, **rest):
    return json.dumps({"inputs": [{"name": "x", "datatype": datatype, "shape": shape, **rest}]})


def infer(connection, datatype, shape, data, route=INFER):
    status, answer = call(connection, route, request(datatype, shape, data=data))
    assert status == 200, answer
    return answer["outputs"][0]["data"]


def expect_error(got, status, cause):
    assert got[0] == status and cause in got[1]["error"], got
