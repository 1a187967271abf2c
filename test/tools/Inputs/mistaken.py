"""Gives the tools a small file of each foreign format, in each role."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import tarfile
import zipfile
from pathlib import Path


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def zipped(*names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, bytes(1000))
    return file.getvalue()


def error(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and result.stderr.count("\n") == 1, result
    return result.stderr


def in_each_role(path):
    return (
        error("hlo-opt", path),
        error("hlo-opt", "batch1.hlo", f"--weights={path}"),
        error("hlo-run", "--interpreter", "batch1.hlo", path),
    )


GRAPH = field(1, field(1, b"x") + field(2, b"Placeholder") + field(5, field(1, b"dtype")))
SAVED_MODEL = b"\x08\x01" + field(2, field(2, GRAPH))
TEXT = Path("batch1.hlo").read_bytes()
FILES = [
    ("an ONNX model", b"\x08\x0a" + field(2, b"pytorch") + field(7, field(2, b"main"))),
    ("an ONNX model", b"ir_version: 8\ngraph {\n}\n"),
    ("an ONNX model", b"<\n   ir_version: 8\n>\nmain (float x) => (float y) {}"),
    ("a TensorFlow GraphDef", GRAPH),
    ("a TensorFlow GraphDef", b'node {\n  name: "x"\n}\n'),
    ("a TensorFlow SavedModel", SAVED_MODEL),
    ("a TensorFlow Lite model", b"\x1c\0\0\0TFL3" + bytes(40)),
    ("a GGUF file", b"GGUF\3\0\0\0" + bytes(16)),
    ("a NumPy .npz archive", zipped("w.npy", "b.npy")),
    ("a torch.export archive", zipped("m/data/weights/w", "m/archive_format")),
    ("a PyTorch checkpoint", zipped("m/data.pkl", "m/data/0")),
    ("a TorchScript archive", zipped("m/data.pkl", "m/constants.pkl")),
    ("a Keras model", zipped("metadata.json", "config.json", "model.weights.h5")),
    ("an HDF5 file", b"\x89HDF\r\n\x1a\n" + bytes(40)),
    ("a Python pickle", pickle.dumps({"w": [1.0]})),
    ("a Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
    ("a web page", b"\n<!DOCTYPE html>\n<html><title>404</title></html>"),
    ("JSON", b'{\n  "model_type": "gpt2"\n}'),
    ("a zip archive", zipped("model.pb")),
    ("a tar archive", tarfile.TarInfo("model.pb").tobuf()),
    ("compressed with gzip", gzip.compress(TEXT)),
    ("compressed with xz", lzma.compress(TEXT)),
    ("compressed with bzip2", bz2.compress(TEXT)),
    ("an object file", Path("m.o").read_bytes()),
    ("a shared library", Path("m.so").read_bytes()),
    ("a file of Kiln's external weights", Path("w.bin").read_bytes()),
]
for name, content in FILES:
    Path("file").write_bytes(content)
    for message in in_each_role("file"):
        assert f"file: this is {name}" in message and "; " in message, (name, message)
    if not content.startswith(b"KILNWGTS"):
        message = error("hlo-run", "external.so", "--seed=0", "--external-weights=file")
        assert f"file: this is {name}" in message, (name, message)
    if not content.startswith(b"\x7fELF"):
        Path("file.so").write_bytes(content)
        message = error("hlo-run", "file.so", "--seed=0")
        assert f"file.so: this is {name}" in message, (name, message)

Path("saved").mkdir()
Path("saved/saved_model.pb").write_bytes(SAVED_MODEL)
assert all("this is a TensorFlow SavedModel" in message for message in in_each_role("saved"))
assert all("this is a folder" in message for message in in_each_role("."))
