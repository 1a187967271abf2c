"""Usage: cuda.py FILE KERNEL [--blocks=N] [--threads=N] [--shared=BYTES] [--words=N]

Runs a kernel on one buffer of 32-bit words, and prints those, or the call that failed. The other
scripts here import its bindings.
"""

import argparse
import ctypes
import struct
from pathlib import Path

driver = ctypes.CDLL("libcuda.so.1")
Word = ctypes.c_uint64


class DriverError(Exception):
    pass


def call(name: str, *arguments: object) -> None:
    result = getattr(driver, name)(*[Word(a) if isinstance(a, int) else a for a in arguments])
    if result != 0:
        text = ctypes.c_char_p()
        driver.cuGetErrorName(result, ctypes.byref(text))
        raise DriverError(f"{name}: {text.value.decode()}")


def make(name: str, *arguments: object) -> int:
    """For a call whose first parameter receives a handle or an address."""
    out = Word()
    call(name, ctypes.byref(out), *arguments)
    return out.value


def start() -> int:
    call("cuInit", 0)
    context = make("cuDevicePrimaryCtxRetain", 0)
    call("cuCtxPushCurrent_v2", context)
    return context


def load(ptx: str) -> int:
    return make("cuModuleLoadData", ptx.encode())


def function(module: int, name: str) -> int:
    return make("cuModuleGetFunction", module, name.encode())


def upload(data: bytes) -> int:
    address = make("cuMemAlloc_v2", len(data))
    call("cuMemcpyHtoD_v2", address, data, len(data))
    return address


def download(address: int, size: int) -> bytes:
    data = ctypes.create_string_buffer(size)
    call("cuMemcpyDtoH_v2", data, address, size)
    return data.raw


def pointers(*values: int) -> ctypes.Array:
    return (ctypes.POINTER(Word) * len(values))(*[ctypes.pointer(Word(v)) for v in values])


def launch(kernel: int, *values: int, blocks: int = 1, threads: int = 1, shared: int = 0) -> None:
    call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, shared, 0, pointers(*values), 0)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("kernel")
    for name, default in {"blocks": 1, "threads": 1, "shared": 0, "words": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    o = parser.parse_args()
    try:
        start()
        kernel = function(load(o.file.read_text()), o.kernel)
        buffer = upload(bytes(4 * o.words))
        launch(kernel, buffer, blocks=o.blocks, threads=o.threads, shared=o.shared)
        call("cuCtxSynchronize")
        print("words:", *struct.unpack(f"{o.words}i", download(buffer, 4 * o.words)))
    except DriverError as error:
        print(error)


if __name__ == "__main__":
    main()
