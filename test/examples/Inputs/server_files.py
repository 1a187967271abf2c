"""Usage: server_files.py C-COMPILER

Moves a model with its weights and the libraries that it calls, and then writes into them all.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from serving import LOAD, call, compile_entry, connect, expect_error, infer, serve


def library(path, source, *flags):
    command = [sys.argv[1], "-shared", "-fPIC", "-xc", "-", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)


Path("built/deps").mkdir(parents=True)
library("built/deps/libstep.so", "int offset(void) { return 100; }")
ADD = """int offset(void);
void add(int* y, const int** x) { y[0] = x[0][0] + offset(); y[1] = x[0][1]; }"""
FLAGS = ["-Lbuilt/deps", "-lstep", "-Wl,-rpath,$ORIGIN/deps"]
library("built/libadd.so", ADD, *FLAGS)
library("other.so", ADD.replace("+", "-"), *FLAGS)
compile_entry(
    "x = s32[2] parameter(0) w = s32[2] constant({2, 3}) p = multiply(x, w) "
    'ROOT y = s32[2] custom-call(p), custom_call_target="add"',
    "built/m.so",
    "--link=built/libadd.so",
    "--external-weights=built/w.bin",
)
shutil.move("built", "moved")
shutil.copytree("moved", "whole")

# hlo-run's copy of a model finds the libraries beside the original.
RUN = ["hlo-run", "moved/m.so", "--seed=0", "--external-weights=moved/w.bin"]
assert "s32[2]" in subprocess.check_output(RUN, text=True)

# Another version's weights are at the path that the model was compiled with.
Path("built").mkdir()
compile_entry(
    "x = s32[2] parameter(0) w = s32[2] constant({4, 5}) ROOT y = multiply(x, w)",
    "built/m.so",
    "--external-weights=built/w.bin",
)

with serve("m=moved/m.so") as (_, port):
    connection = connect(port)
    for name, cause in [
        ("m.so", "moved/m.so is not a whole shared library"),
        ("w.bin", "w.bin"),
        ("libadd.so", "libadd.so is not a whole"),
        ("deps/libstep.so", "libstep.so is not a whole"),
    ]:
        content = Path("whole", name).read_bytes()
        for damaged in (b"", content[: len(content) // 2]):
            Path("moved", name).write_bytes(damaged)
            expect_error(call(connection, LOAD, ""), 500, cause)
            assert infer(connection, "INT32", [2], [1, 1]) == [102, 3]
        Path("moved", name).write_bytes(content)
        assert call(connection, LOAD, "")[0] == 200

    for name, content, cause in [
        ("m.so", b"HloModule m", "make one with hlo-compile"),
        ("m.so", b"PK\3\4", "kiln.export"),
        ("w.bin", b"PK\3\4", "moved/w.bin is not a file that hlo-compile"),
        ("w.bin", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ]:
        Path("moved", name).write_bytes(content)
        expect_error(call(connection, LOAD, ""), 500, cause)
        shutil.copy(Path("whole", name), "moved")

    shutil.copy("other.so", "moved/libadd.so")
    expect_error(call(connection, LOAD, ""), 500, "is not the libadd.so that is loaded")
    assert infer(connection, "INT32", [2], [1, 1]) == [102, 3]
