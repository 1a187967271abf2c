"""Usage: arithmetic.py FOLDER CC SM

Compiles one LLVM function of many operations for NVPTX and for the host, and compares the
stand-in's results with the processor's, on edge values and seeded ones. Any two NaNs are equal.
"""

import ctypes
import itertools
import random
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import cuda

INTEGERS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}
# Bits, and those of the mantissa.
FLOATS = {"half": (16, 10), "bfloat": (16, 7), "float": (32, 23), "double": (64, 52)}
SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
ROWS = 4096

# GCC 12's library lacks it.
TRUNCATE_TO_BFLOAT = """
define hidden bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %short = trunc i32 %rounded to i16
  %nan = fcmp uno float %x, %x
  %chosen = select i1 %nan, i16 32767, i16 %short
  %result = bitcast i16 %chosen to bfloat
  ret bfloat %result
}"""

# The type of the result, and lines that compute %r from %a, %b and %c.
Case = tuple[str, str]


def intrinsic(name: str, t: str, operands: str, more: str = "") -> Case:
    return t, f"%r = call {t} @llvm.{name}({', '.join(f'{t} %{x}' for x in operands)}{more})"


def integer_cases(t: str) -> Iterator[Case]:
    bits = INTEGERS[t]
    for op in ["add", "sub", "mul", "and", "or", "xor"]:
        yield t, f"%r = {op} {t} %a, %b"
    for op in ["shl", "lshr", "ashr"]:
        yield t, f"%n = and {t} %b, {bits - 1}; %r = {op} {t} %a, %n"
    for op in ["udiv", "urem", "sdiv", "srem"]:
        divisor = f"%m = add {t} %b, 1; %p = icmp ult {t} %m, 2; %n = select i1 %p, {t} 3, {t} %b"
        yield t, f"{divisor}; %r = {op} {t} %a, %n"
        yield t, f"%r = {op} {t} %a, 7"
    for op in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]:
        yield "i1", f"%r = icmp {op} {t} %a, %b"
    for name in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]:
        yield intrinsic(name, t, "ab")
    for name in ["ctpop", "bitreverse"] + ["bswap"] * (bits > 8):
        yield intrinsic(name, t, "a")
    for name in ["ctlz", "cttz", "abs"]:
        yield intrinsic(name, t, "a", ", i1 false")
    for name in ["fshl", "fshr"]:
        yield intrinsic(name, t, "abc")
    yield t, f"%n = mul {t} %a, %b; %r = add {t} %n, %c"
    yield t, f"%n = lshr {t} %a, 3; %r = and {t} %n, 15"
    yield t, f"%n = shl {t} %a, 2; %r = ashr {t} %n, 5"
    for extend, op in itertools.product(["sext", "zext"], ["mul", "add", "sub"]):
        w = f"i{2 * bits}"
        wide = f"%x = {extend} {t} %a to {w}; %y = {extend} {t} %b to {w}; %z = {op} {w} %x, %y"
        yield t, f"{wide}; %h = lshr {w} %z, {bits}; %r = trunc {w} %h to {t}"
    for other, size in INTEGERS.items():
        for op in ["trunc"] if size < bits else ["sext", "zext"] * (size > bits):
            yield other, f"%r = {op} {t} %a to {other}"
    for other, op in itertools.product(FLOATS, ["sitofp", "uitofp"]):
        if other != "bfloat" or bits <= 16:  # LLVM goes through float, on one side or both.
            yield other, f"%r = {op} {t} %a to {other}"


def float_cases(t: str) -> Iterator[Case]:
    bits = FLOATS[t][0]
    for op in ["fadd", "fsub", "fmul", "fdiv"]:
        yield t, f"%r = {op} {t} %a, %b"
        v = f"<2 x {t}>"
        pair = f"%l = insertelement {v} poison, {t} %a, i32 0; "
        pair += f"%x = insertelement {v} %l, {t} %b, i32 1"
        swap = f"%y = shufflevector {v} %x, {v} poison, <2 x i32> <i32 1, i32 0>"
        if bits == 16:
            yield v, f"{pair}; {swap}; %r = {op} {v} %x, %y"
    yield t, f"%r = fneg {t} %a"
    for order, op in itertools.product("ou", ["eq", "ne", "lt", "le", "gt", "ge"]):
        yield "i1", f"%r = fcmp {order}{op} {t} %a, %b"
    for op in ["ord", "uno"]:
        yield "i1", f"%r = fcmp {op} {t} %a, %b"
    for name in ["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"]:
        yield intrinsic(name, t, "a")
    for name in ["minimum", "maximum", "minimumnum", "maximumnum", "copysign"]:
        yield intrinsic(name, t, "ab")
    if bits > 16:  # The host rounds the others twice.
        yield intrinsic("fma", t, "abc")
    for other, (size, _) in FLOATS.items():
        if size != bits and (t, other) != ("double", "bfloat"):
            yield other, f"%r = {'fpext' if size > bits else 'fptrunc'} {t} %a to {other}"
    for other, op in itertools.product(INTEGERS, ["fptosi", "fptoui"]):
        yield other, f"%r = call {other} @llvm.{op}.sat.{other}.{SUFFIXES[t]}({t} %a)"


def module(t: str, cases: list[Case], on_device: bool) -> str:
    """A function of the address of rows, each with three operands and then a word for each case."""
    lines = ["define void @f(ptr %rows, i32 %row) {"]
    if on_device:
        lines = ["define ptx_kernel void @f(ptr %rows) {"]
        lines += ["%row = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()"]
    lines += [f"%at = getelementptr [{3 + len(cases)} x i64], ptr %rows, i32 %row"]
    for i, name in enumerate("abc"):
        lines += [f"%{name}.at = getelementptr i64, ptr %at, i32 {i}"]
    for i, (result, code) in enumerate(cases):
        loads = "".join(f"%{x} = load volatile {t}, ptr @{x}.at; " for x in "abc")
        store = f"%o = getelementptr i64, ptr @at, i32 {3 + i}; store {result} %r, ptr %o"
        code = f"{loads}{code}; {store}".replace("%", f"%c{i}.").replace("ptr @", "ptr %")
        lines += code.split("; ")
    return "\n".join([*lines, "ret void", "}", "" if on_device else TRUNCATE_TO_BFLOAT])


def operands(t: str) -> list[tuple[int, ...]]:
    bits, mantissa = FLOATS.get(t) or (INTEGERS[t], 0)
    sign = 1 << bits - 1
    edges = [0, 1, 2, 7, sign - 1, sign - 2]
    if mantissa:
        unit = 1 << mantissa
        one = sign // 2 - unit
        edges = [0, 1, unit - 1, unit, one - unit, one, one + unit // 2, one + unit + unit // 4]
        edges += [sign - unit - 1, sign - unit, sign - unit // 2]
    edges += [edge | sign for edge in edges]
    rng = random.Random(1)

    def draw() -> int:
        value = rng.getrandbits(bits) >> (shift := rng.randrange(bits // 2)) << shift  # For ties.
        if mantissa and rng.random() < 0.7:
            exponent = one + rng.randrange(-14, 16) * unit
            return value & (sign | unit - 1) | exponent
        return value >> rng.randrange(bits) if rng.random() < 0.3 else value

    rows = [(a, b, rng.choice(edges)) for a, b in itertools.product(edges, edges)]
    return rows + [(draw(), draw(), draw()) for _ in range(ROWS - len(rows))]


def canonical(t: str, word: int) -> object:
    if t.startswith("<"):
        return canonical(t[5:-1], word & 0xFFFF), canonical(t[5:-1], word >> 16)
    if t not in FLOATS:
        return word & 1 if t == "i1" else word
    bits, mantissa = FLOATS[t]
    return "nan" if word % (1 << bits - 1) > (1 << bits - 1) - (1 << mantissa) else word


def main() -> None:
    folder, cc, sm = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
    cuda.start()
    for t in [*INTEGERS, *FLOATS]:
        cases = list(integer_cases(t) if t in INTEGERS else float_cases(t))
        llc = ["llc", "-O1", "-o"]
        ptx = subprocess.check_output(
            [*llc, "-", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu={sm}"],
            input=module(t, cases, True),
            text=True,
        )
        host = [*llc, folder / "host.o", "-filetype=obj", "-relocation-model=pic"]
        subprocess.run(host, input=module(t, cases, False), text=True, check=True)
        subprocess.check_call([cc, "-shared", folder / "host.o", "-lm", "-o", folder / f"{t}.so"])

        layout = struct.Struct(f"{3 + len(cases)}Q")
        data = b"".join(layout.pack(*row, *[0] * len(cases)) for row in operands(t))
        expected, library = (
            ctypes.create_string_buffer(data, len(data)),
            ctypes.CDLL(folder / f"{t}.so"),
        )
        for row in range(ROWS):
            library.f(expected, row)
        address = cuda.upload(data)
        cuda.launch(cuda.function(cuda.load(ptx), "f"), address, blocks=ROWS)
        wrong = {}
        for got, want in zip(
            layout.iter_unpack(cuda.download(address, len(data))),
            layout.iter_unpack(expected.raw),
            strict=True,
        ):
            for (result, code), g, w in zip(cases, got[3:], want[3:], strict=True):
                if g != w and canonical(result, g) != canonical(result, w):
                    wrong[code] = f"{code} of {[hex(x) for x in got[:3]]}: {g:#x}, not {w:#x}"
        print(f"{t}: {len(wrong)} of {len(cases)} wrong", *wrong.values(), sep="\n")


if __name__ == "__main__":
    main()
