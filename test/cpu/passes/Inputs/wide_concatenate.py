"""Prints a module that concatenates this many arrays, of one to three columns."""

import sys

count = int(sys.argv[1])
print("HloModule m\nENTRY e {\nx = s32[5,200] parameter(0)")
for i in range(count):
    first = 7 * i % 190
    print(f"p{i} = slice(x), slice={{[0:5], [{first}:{first + 1 + i % 3}]}}")
print(f"ROOT y = concatenate({', '.join(f'p{i}' for i in range(count))}), dimensions={{1}}\n}}")
