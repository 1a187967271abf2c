"""Instructions that the host has no counterpart of, against the PTX ISA's definitions."""

import random
import struct
import unittest
from collections.abc import Callable

import cuda

# Each thread starts with its 16 words in %x0 to %x15, and ends by storing them.
KERNEL = """
.version 7.8
.target sm_80
.address_size 64
.global .align 4 .b8 table[12] = {{1, 0, 0, 0, 2}};
.const .align 4 .f32 half = 0f3F000000;
.func (.param .b32 result) twice(.param .b32 argument) {{
  .reg .b32 %x<1>;
  ld.param.b32 %x0, [argument];
  add.s32 %x0, %x0, %x0;
  st.param.b32 [result], %x0;
  ret;
}}
.visible .entry k(.param .u64 buffer) {{
  .reg .pred %p<2>;
  .reg .b16 %h<2>;
  .reg .b32 %x<16>, %thread;
  .reg .b64 %at, %d;
  .shared .align 16 .b8 tile[512];
  ld.param.u64 %at, [buffer];
  mov.u32 %thread, %tid.x;
  mad.wide.u32 %at, %thread, 64, %at;
  {loads}
  {body}
  {stores}
}}"""
LANES = range(32)


def kernel(body: str) -> str:
    return KERNEL.format(
        loads="".join(f"ld.global.b32 %x{i}, [%at+{4 * i}];" for i in range(16)),
        body=body,
        stores="".join(f"st.global.b32 [%at+{4 * i}], %x{i};" for i in range(16)),
    )


def run(body: str, threads: list[list[int]]) -> list[tuple[int, ...]]:
    data = b"".join(struct.pack("16I", *(words + [0] * 16)[:16]) for words in threads)
    address = cuda.upload(data)
    cuda.launch(cuda.function(cuda.load(kernel(body)), "k"), address, threads=len(threads))
    return list(struct.iter_unpack("16I", cuda.download(address, len(data))))


def f32(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def f16(value: float) -> int:
    return int.from_bytes(struct.pack("<e", value), "little")


def pack(elements: list[int], bits: int) -> list[int]:
    whole = sum(element % (1 << bits) << i * bits for i, element in enumerate(elements))
    return [whole >> shift & 0xFFFFFFFF for shift in range(0, len(elements) * bits, 32)]


# Code, and what it leaves in %x0.
SCALARS = {
    "prmt.b32 %x0, 0x33221180, 0x77665544, 0x8527;": 0xFF552277,
    "prmt.b32.f4e %x0, 0x33221100, 0x77665544, 1;": 0x44332211,
    "prmt.b32.b4e %x0, 0x33221100, 0x77665544, 0;": 0x55667700,
    "bfe.s32 %x0, 0x80000F00, 8, 4;": 0xFFFFFFFF,
    "bfe.s32 %x0, 0x80000000, 30, 8;": 0xFFFFFFFE,
    "bfe.u32 %x0, 0x80000000, 30, 8;": 2,
    "bfi.b32 %x0, 0xFF5, 0x11111111, 4, 8;": 0x11111F51,
    "bfind.s32 %x0, -9;": 3,
    "shf.l.clamp.b32 %x0, 1, 2, 40;": 1,
    "shr.s32 %x0, 0x80000000, 99;": 0xFFFFFFFF,
    "shl.b32 %x0, 1, 32;": 0,
    "lop3.b32 %x0, 0xF0, 0xCC, 0xAA, 0x6A;": 0x6A,
    "dp4a.s32.u32 %x0, 0x010203FF, 0x010101FF, 1000;": 751,
    "add.cc.u32 %x1, -1, 1; madc.hi.u32 %x0, 0x80000000, 6, 10;": 14,
    "add.rp.f32 %x0, 0f3F800000, 0f00000001;": 0x3F800001,
    "fma.rz.f32 %x0, 0f3F800000, 0f3F800000, 0f80000001;": 0x3F7FFFFF,
    "add.ftz.f32 %x0, 0f00000001, 0f00000001;": 0,
    "mul.rn.sat.f32 %x0, 0f40000000, 0f40000000;": f32(1),
    "max.NaN.f32 %x0, 0f7FC00000, 0f3F800000;": 0x7FFFFFFF,
    "mov.b32 %x1, 0x3F88; mov.b32 %x2, 1; fma.rn.bf16x2 %x0, %x1, %x1, %x2;": 0x3F91,
    "cvt.rna.tf32.f32 %x0, 0f3F801000;": 0x3F802000,
    "cvt.rn.bf16x2.f32 %x0, 0f3F808000, 0f3F818000;": 0x3F803F82,
    "cvt.rn.relu.f16x2.f32 %x0, 0fBF800000, 0f47800000;": 0x7C00,
    "cvt.rz.f16.f32 %h0, 0f47800000; mov.b32 %x0, {%h0, %h0};": 0x7BFF7BFF,
    "cvt.rm.f16.f32 %h0, 0f80000001; mov.b16 %h1, 0; mov.b32 %x0, {%h0, %h1};": 0x8001,
    "cvt.rp.f32.s32 %x0, 16777217;": f32(16777218),
    "cvt.rni.s32.f32 %x0, 0f40200000;": 2,
    "cvt.rzi.u32.f32 %x0, 0fBF800000;": 0,
    "cvt.sat.s8.s32 %x0, -1000;": 0xFFFFFF80,
    "set.ltu.u32.f32 %x0, 0f7FC00000, 0f00000000;": 0xFFFFFFFF,
    "setp.lt.s32 %p0|%p1, 2, 1; selp.b32 %x0, 5, 6, %p1;": 5,
    "mov.u64 %d, table; ld.global.nc.u32 %x0, [%d+4];": 2,
    "ld.const.b32 %x0, [half];": f32(0.5),
    "cvta.shared.u64 %d, tile; st.u32 [%d+4], 9; ld.shared.u32 %x0, [tile+4];": 9,
    "{ .reg .b32 %x0; mov.b32 %x0, 3; }": 0,
    "{ .param .b32 a, r; st.param.b32 [a], 4; call (r), twice, (a); ld.param.b32 %x0, [r]; }": 8,
    "mov.b32 %x1, 1; t: .branchtargets a, b; brx.idx %x1, t; b: mov.b32 %x0, 2; a:": 2,
}

# Code that starts with the lane in %x1, and what it leaves in %x0 of a lane.
COLLECTIVES: dict[str, Callable[[int], int]] = {
    "shfl.sync.up.b32 %x0, %x1, 3, 0, -1;": lambda i: i - 3 if i >= 3 else i,
    "shfl.sync.up.b32 %x0, %x1, 3, 0x1800, -1;": lambda i: i - 3 if i % 8 >= 3 else i,
    "shfl.sync.down.b32 %x0, %x1, 3, 0x181F, -1;": lambda i: i + 3 if i % 8 < 5 else i,
    "shfl.sync.down.b32 %x2|%p0, %x1, 3, 31, -1; selp.b32 %x0, 1, 0, %p0;": lambda i: i < 29,
    "shfl.sync.bfly.b32 %x1, %x1, 5, 31, -1; mov.b32 %x0, %x1;": lambda i: i ^ 5,
    "shfl.sync.idx.b32 %x0, %x1, 9, 0x181F, -1;": lambda i: i // 8 * 8 + 1,
    "setp.lt.u32 %p0, %x1, 5; vote.sync.ballot.b32 %x0, !%p0, -1;": lambda i: 0xFFFFFFE0,
    "shr.u32 %x1, %x1, 2; match.any.sync.b32 %x0, %x1, -1;": lambda i: 15 << i // 4 * 4,
    "redux.sync.add.s32 %x0, %x1, -1;": lambda i: 496,
    "setp.lt.u32 %p0, %x1, 5; bar.red.popc.u32 %x0, 0, %p0;": lambda i: 5,
}


class Instructions(unittest.TestCase):
    def test_scalars(self) -> None:
        for code, expected in SCALARS.items():
            with self.subTest(code):
                self.assertEqual(hex(run(code, [[]])[0][0]), hex(expected))

    def test_collectives(self) -> None:
        for code, expected in COLLECTIVES.items():
            with self.subTest(code):
                results = run(code, [[0, lane] for lane in LANES])
                self.assertEqual([words[0] for words in results], list(map(expected, LANES)))

    def test_what_a_gpu_may_do_otherwise_is_refused(self) -> None:
        for code in [
            "mul.f32 %x0, %x0, %x0;",
            "div.full.f32 %x0, %x0, %x0;",
            "sqrt.approx.f32 %x0, %x0;",
            "atom.cta.global.add.u32 %x0, [%at], 1;",
        ]:
            with self.subTest(code), self.assertRaisesRegex(cuda.DriverError, "INVALID_PTX"):
                cuda.load(kernel(code))

    def test_a_product_truncates_its_sum(self) -> None:
        """Eight terms of 7/32 come to 1.75, where floats are 2 apart."""
        sums = [f32(value) for value in [2**24, -(2**24) - 2, 1, float("inf")]]
        results = run(
            "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%x0, %x1, %x2, %x3},"
            "{%x4, %x4, %x4, %x4}, {%x5, %x5}, {%x0, %x1, %x2, %x3};",
            [[*sums, f32(7), f32(1 / 32)]] * 32,
        )
        self.assertEqual(results[0][:4], tuple(map(f32, [2**24, -(2**24), 2.75, float("inf")])))

    def check_product(
        self, types: str, bits: int, encode: Callable, a_at: Callable, b_at: Callable
    ) -> None:
        """`a_at` and `b_at` map a lane's group, its place in that and an element to a position."""
        depth, rng = 256 // bits, random.Random(1)
        a, b, c = (
            [[rng.randrange(-100, 100) for _ in range(columns)] for _ in range(rows)]
            for rows, columns in [(16, depth), (depth, 8), (16, 8)]
        )
        d = [
            [c[m][n] + sum(a[m][k] * b[k][n] for k in range(depth)) for n in range(8)]
            for m in range(16)
        ]

        def fragment(matrix: list[list[int]], at: Callable, lane: int, count: int) -> list[int]:
            places = [at(lane >> 2, lane % 4, i) for i in range(count)]
            return [matrix[row][column] for row, column in places]

        def sums(matrix: list[list[int]], lane: int) -> list[int]:
            values = fragment(matrix, lambda g, t, i: (g + 8 * (i >= 2), 2 * t + i % 2), lane, 4)
            return pack(values if bits == 8 else list(map(f32, values)), 32)

        def operands(lane: int) -> list[int]:
            both = fragment(a, a_at, lane, depth // 2) + fragment(b, b_at, lane, depth // 4)
            return sums(c, lane) + pack(list(map(encode, both)), bits)

        results = run(
            f"mma.sync.aligned.m16n8k{depth}.row.col.{types} {{%x0, %x1, %x2, %x3}},"
            "{%x4, %x5, %x6, %x7}, {%x8, %x9}, {%x0, %x1, %x2, %x3};",
            list(map(operands, LANES)),
        )
        self.assertEqual([list(words[:4]) for words in results], [sums(d, i) for i in LANES])

    def test_products_of_halves(self) -> None:
        for name, encode in [("f16", f16), ("bf16", lambda x: f32(x) >> 16)]:
            self.check_product(
                f"f32.{name}.{name}.f32",
                16,
                encode,
                lambda g, t, i: (g if i < 2 or 4 <= i < 6 else g + 8, 2 * t + i % 2 + 8 * (i >= 4)),
                lambda g, t, i: (2 * t + i % 2 + 8 * (i >= 2), g),
            )

    def test_product_of_tf32_ignores_low_bits(self) -> None:
        self.check_product(
            "f32.tf32.tf32.f32",
            32,
            lambda x: f32(x) | 0x1FFF,
            lambda g, t, i: (g if i in (0, 2) else g + 8, t if i < 2 else t + 4),
            lambda g, t, i: (t + 4 * i, g),
        )

    def test_product_of_bytes(self) -> None:
        self.check_product(
            "s32.s8.s8.s32",
            8,
            int,
            lambda g, t, i: (g if i < 4 or 8 <= i < 12 else g + 8, 4 * t + i % 4 + 16 * (i >= 8)),
            lambda g, t, i: (4 * t + i % 4 + 16 * (i >= 4), g),
        )

    def test_ldmatrix(self) -> None:
        """Row r, whose element c is 8r + c, is stored at the mirrored place."""
        for modifier, (down, right) in [("", (8, 1)), (".trans", (1, 8))]:
            results = run(
                "mov.u32 %x4, tile+496; mad.lo.s32 %x4, %thread, -16, %x4;"
                "st.shared.v4.b32 [%x4], {%x0, %x1, %x2, %x3}; bar.warp.sync -1;"
                f"ldmatrix.sync.aligned.m8n8.x4{modifier}.shared.b16"
                " {%x0, %x1, %x2, %x3}, [%x4];",
                [pack([8 * row + column for column in range(8)], 16) for row in LANES],
            )
            for lane in LANES:
                first = lane // 4 * down + lane % 4 * 2 * right
                expected = [64 * m + first + i * right for m in range(4) for i in range(2)]
                self.assertEqual(list(results[lane][:4]), pack(expected, 16))


if __name__ == "__main__":
    cuda.start()
    unittest.main()
