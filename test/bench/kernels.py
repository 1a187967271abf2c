"""Usage: kernels.py [NAME...]

Measures the machine's limits, then times one kernel of each kind with the hlo-run on the path.
"""

import re
import subprocess
import sys

from timing import machine_limits

HEAD = """HloModule m
sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = add(a, b) }
max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = maximum(a, b) }
less { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = compare(a, b), direction=LT }
more { s = (s32[], f32[8]) parameter(0)  i = get-tuple-element(s), index=0
  ROOT r = compare(i, s32[] constant(100000)), direction=LT }
step { s = (s32[], f32[8]) parameter(0)  i = get-tuple-element(s), index=0
  x = get-tuple-element(s), index=1
  ROOT r = tuple(add(i, s32[] constant(1)), subtract(x, multiply(x, x))) }
"""
PRODUCT = "dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
IMAGE = "convolution(x, y), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f"
LARGE = "f32[8192,4096]"
MEGABYTES = 8192 * 4096 * 4 / 1e6

# The shapes of x, y and z, the ops, and the megaflops or megabytes that they cannot avoid.
KERNELS = {
    "product": (["f32[1024,1024]"] * 2, PRODUCT, 2 * 1024**3 / 1e6, 0),
    "convolution": (["f32[1,56,56,64]", "f32[3,3,64,64]"], IMAGE, 2 * 56**2 * 9 * 64**2 / 1e6, 0),
    "matrix-vector": (["f32[1,8192]", LARGE], PRODUCT, 0, MEGABYTES),
    "depthwise": (
        ["f32[8,256,256,64]", "f32[3,3,1,64]"],
        IMAGE + ", feature_group_count=64",
        0,
        2 * MEGABYTES,
    ),
    "loop": ([LARGE] * 2, "add(tanh(x), y)", 0, 3 * MEGABYTES),
    "transpose": ([LARGE], "transpose(x), dimensions={1,0}", 0, 2 * MEGABYTES),
    "columns": (
        [LARGE],
        "reduce(x, f32[] constant(0)), dimensions={0}, to_apply=sum",
        0,
        MEGABYTES,
    ),
    "rows": (
        [LARGE],
        f"""reduce(x, f32[] constant(-inf)), dimensions={{1}}, to_apply=max
        b = {LARGE} broadcast(a), dimensions={{0}}  c = exponential(subtract(x, b))""",
        0,
        2 * MEGABYTES,
    ),
    "scatter": (
        ["f32[16,4096]", "s32[8192,1]", LARGE],
        """scatter(x, y, z), update_window_dims={1}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum""",
        0,
        MEGABYTES,
    ),
    "sort": (["f32[256,4096]"], "sort(x), dimensions={1}, to_apply=less", 0, 0),
    "region": (["f32[8]"], "while(tuple(s32[] constant(0), x)), condition=more, body=step", 0, 0),
}


def output(*command, given=None):
    return subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


gigaflops, gigabytes = machine_limits()
print(f"The machine reaches {gigaflops:.0f} GFLOP/s, and reads {gigabytes:.0f} GB/s from memory.")

for name in sys.argv[1:] or KERNELS:
    shapes, ops, megaflops, megabytes = KERNELS[name]
    parameters = " ".join(f"{'xyz'[i]} = {shape} parameter({i})" for i, shape in enumerate(shapes))
    module = f"{HEAD} ENTRY e {{ {parameters}  a = {ops} }}"
    best, unit = re.search(
        r"best (\S+) (\w+)", output("hlo-run", "-", "--benchmark", given=module)
    ).groups()
    milliseconds = float(best) * {"ms": 1, "us": 1e-3, "ns": 1e-6}[unit]
    limit = max(megaflops / gigaflops, megabytes / gigabytes)
    print(
        f"{name:14}{milliseconds:8.2f} ms"
        + (f"{limit / milliseconds:6.0%} of the limit" if limit else "")
    )
