"""Compiles a module into a shared library, and calls that through the C ABI of kiln/runtime.h."""

import ctypes
import math
import subprocess
import time
from ctypes import c_size_t, c_void_p

import numpy as np

CACHE_LINE = 64


class CompileError(RuntimeError):
    pass


def compile_lowered(compiler, lowered, library, flags=(), timeout=600):
    """Compiles what JAX has lowered, and returns the seconds that hlo-compile took."""
    module = library.with_suffix(".pb")
    module.write_bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    command = [compiler, module, "-o", library, "--name", "model", *flags]
    start = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise CompileError(f"hlo-compile took over {timeout} s") from None
    if done.returncode != 0:
        cause = done.stderr.partition("\n")[0]
        raise CompileError(f"hlo-compile exited {done.returncode}: {cause}")
    return time.perf_counter() - start


def aligned_empty(like):
    """An array of the shape and type of `like` that starts on a cache line, as XLA's do."""
    size = math.prod(like.shape) * like.dtype.itemsize
    memory = np.full(size + CACHE_LINE, 0xFF, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(like.dtype).reshape(like.shape)


def aligned_copy(value):
    value = np.asarray(value)
    array = aligned_empty(value)
    array[...] = value
    return array


class Options(ctypes.Structure):
    """The first fields of kiln_options."""

    _fields_ = [("size", c_size_t), ("pool", c_void_p), ("threads", c_size_t)]


class BufferInfo(ctypes.Structure):
    """The first fields of kiln_buffer_info."""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_char_p),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int64),
    ]


class Artifact:
    """A context for a program of the library. With `threads` of 0 it uses every CPU."""

    def __init__(self, path, threads=0, name="model"):
        self.library = ctypes.CDLL(str(path))
        self.library.kiln_program_scratch_bytes.restype = c_size_t
        self.library.kiln_context_error.restype = ctypes.c_char_p
        self.library.kiln_run.argtypes = [c_void_p] * 3
        self.library.kiln_program_result.restype = ctypes.POINTER(BufferInfo)
        program = self.program = ctypes.byref(ctypes.c_char.in_dll(self.library, f"{name}_program"))
        self.scratch_bytes = self.library.kiln_program_scratch_bytes(program)
        self.context = c_void_p()
        options = ctypes.byref(Options(ctypes.sizeof(Options), None, threads))
        if status := self.library.kiln_context_create(program, options, ctypes.byref(self.context)):
            self.library.kiln_status_text.restype = ctypes.c_char_p
            cause = self.library.kiln_status_text(status).decode()
            raise RuntimeError(f"kiln_context_create returned {status}: {cause}")

    def zero_results(self):
        """An array for each result, of a program that gives only f16 and f32."""
        count = self.library.kiln_program_result_count(self.program)
        infos = (
            self.library.kiln_program_result(self.program, c_size_t(i))[0] for i in range(count)
        )
        types = {b"f16": np.float16, b"f32": np.float32}
        return [aligned_copy(np.zeros(x.dims[: x.rank], types[x.type])) for x in infos]

    def bind(self, arguments, results):
        """A function that runs the program on these arrays, and keeps them alive."""
        run, context = self.library.kiln_run, self.context
        inputs, outputs = (
            (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
            for arrays in (arguments, results)
        )

        def call():
            if run(context, inputs, outputs) != 0:
                raise RuntimeError(self.library.kiln_context_error(context).decode())

        call.arrays = arguments, results
        return call

    def close(self):
        self.library.kiln_context_destroy(self.context)
