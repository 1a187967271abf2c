"""Usage: server_swaps.py REQUESTS

Sends requests from several threads while another replaces the model and its external weights, by
renaming and by copying in turn, and while idle and slow connections are open. None may fail.
"""

import os
import re
import select
import shutil
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import INFER, LOAD, call, compile_entry, connect, infer, serve

REQUESTS, CLIENTS, IDLE, SLOW = int(sys.argv[1]), 8, 32, 8
WEIGHTS = {"a": [2, 3, 5, 7], "b": [11, 13, 17, 19]}

for version, weights in WEIGHTS.items():
    Path(version).mkdir()
    constant = "{" + str(weights)[1:-1] + "}"
    body = f"x = s32[4] parameter(0) w = s32[4] constant({constant}) ROOT y = multiply(x, w)"
    compile_entry(body, "m.so", "--alias=0:0", "--external-weights=w.bin")
    shutil.copy("m.so", version)
    shutil.copy("w.bin", version)


def swap(port, done):
    """Returns how many swaps it made."""
    connection, count = connect(port), 0
    while not done.is_set():
        version, renames = "ab"[count % 2], count % 4 < 2
        for name in ("w.bin", "m.so"):
            shutil.copy(Path(version, name), "next" if renames else name)
            if renames:
                os.replace("next", name)
        assert call(connection, LOAD, "") == (200, {})
        assert infer(connection, "INT32", [4], [1] * 4) == WEIGHTS[version]
        count += 1
    return count


def drip(port, done):
    """Sends requests that never end, a byte at a time."""
    slow = [socket.create_connection(("127.0.0.1", port)) for _ in range(SLOW)]
    for each in slow:
        each.sendall(f"POST {INFER} HTTP/1.1\r\nContent-Length: 100000\r\n\r\n".encode())
    while not done.wait(0.2):
        for each in slow:
            each.sendall(b" ")


def client(port, count):
    connection = connect(port)
    for i in range(count):
        answer = infer(connection, "INT32", [4], [i] * 4)
        assert answer in [[i * w for w in weights] for weights in WEIGHTS.values()], answer


def load(server, port, count):
    """Returns the swaps, and the server's resident kilobytes afterwards."""
    idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(IDLE)]
    done = threading.Event()
    with ThreadPoolExecutor(CLIENTS + 2) as pool:
        swaps, drips = pool.submit(swap, port, done), pool.submit(drip, port, done)
        try:
            list(pool.map(client, [port] * CLIENTS, [count // CLIENTS] * CLIENTS))
            assert call(connect(port), "/v2/health/ready") == (200, {"ready": True})
        finally:
            done.set()
        drips.result()
    assert select.select(idle, [], [], 0)[0] == [], "an idle connection was closed"
    status = Path(f"/proc/{server.pid}/status").read_text()
    return swaps.result(), int(re.search(r"VmRSS:\s*(\d+)", status)[1])


Path("tmp").mkdir()
os.environ["TMPDIR"] = str(Path("tmp").absolute())
with serve("m=m.so") as (server, port):
    start = time.monotonic()
    swaps, resident = zip(*(load(server, port, REQUESTS // 2) for _ in range(2)), strict=True)
    print(f"{REQUESTS} requests and {sum(swaps)} swaps in {time.monotonic() - start:.1f} s")
    print(f"{resident[0]} kB resident halfway, {resident[1]} kB at the end")
    assert min(swaps) >= 4 and resident[1] < resident[0] + 2000
assert os.listdir("tmp") == []
