"""Usage: busy_core.py

Counts the calls a second of one thread and of the default pool, on an idle machine and beside a
process that keeps one core busy. It compiles with the hlo-compile on the path.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS, SECONDS = 3, 0.4
LOOP = """HloModule m
more {{ s = (s32[], {shape}) parameter(0)  i = get-tuple-element(s), index=0
  ROOT r = compare(i, s32[] constant({trips})), direction=LT }}
step {{ s = (s32[], {shape}) parameter(0)  i = get-tuple-element(s), index=0
  x = get-tuple-element(s), index=1
  y = {op}
  ROOT r = tuple(add(i, s32[] constant(1)), y) }}
ENTRY main {{ x = {shape} parameter(0)
  loop = while(tuple(s32[] constant(0), x)), condition=more, body=step
  ROOT r = get-tuple-element(loop), index=1 }}
"""
PRODUCT = "dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
# The side of a square array, how many kernels a call has, and what each does.
PROGRAMS = {
    "many short kernels": (128, 200, "tanh(x)"),
    "some middling kernels": (192, 12, PRODUCT),
    "few long kernels": (640, 2, PRODUCT),
}


class Options(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("pool", ctypes.c_void_p), ("threads", ctypes.c_size_t))


def calls_a_second(library, side, threads):
    context = ctypes.c_void_p()
    options = Options(ctypes.sizeof(Options), None, threads)
    program = ctypes.c_char.in_dll(library, "model_program")
    if library.kiln_context_create(*map(ctypes.byref, (program, options, context))) != 0:
        sys.exit("the context could not be created")
    arrays = [(ctypes.c_float * (side * side))() for _ in range(2)]
    pointers = [ctypes.pointer(ctypes.pointer(array)) for array in arrays]
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        library.kiln_run(context, *pointers)
        calls += 1
    library.kiln_context_destroy(context)
    return calls / elapsed


def compare(library, side):
    rounds = [[calls_a_second(library, side, threads) for threads in (1, 0)] for _ in range(ROUNDS)]
    one, pool = map(statistics.mean, zip(*rounds, strict=True))
    return f"{one:.0f} | {pool:.0f} ({pool / one:.2f}x)"


print("| program | idle, one thread | idle, pool | busy, one thread | busy, pool |")
print("|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    for name, (side, trips, op) in PROGRAMS.items():
        module, output = Path(folder, "m.hlo"), Path(folder, f"{side}.so")
        module.write_text(LOOP.format(shape=f"f32[{side},{side}]", trips=trips, op=op))
        subprocess.run(["hlo-compile", module, "-o", output, "--name", "model"], check=True)
        library = ctypes.CDLL(str(output))
        idle = compare(library, side)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                os.sched_setaffinity(neighbour.pid, {max(os.sched_getaffinity(0))})
                print(f"| {name} | {idle} | {compare(library, side)} |", flush=True)
            finally:
                neighbour.kill()
