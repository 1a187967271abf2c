"""Makes a native chat program of a Hugging Face language model.

Any other flag, such as --quantize=int8, is for hlo-compile.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def run(*command: str | Path) -> None:
    if status := subprocess.call(command):
        sys.exit(f"{Path(command[0]).name} failed with status {status}")


def main() -> None:
    kiln = subprocess.check_output([sys.executable, "-m", "kiln", "--prefix"], text=True).strip()
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("model", help="its name, or its folder")
    parser.add_argument("folder", type=Path, help="where chat and chat.weights go")
    parser.add_argument("--context", type=int, default=2048, help="the most tokens to remember")
    parser.add_argument("--modules", type=Path, help="keep the export here, or use the one here")
    parser.add_argument("--compiler", type=Path, default=Path(kiln, "bin/hlo-compile"))
    args, flags = parser.parse_known_args()
    out, runtime = args.folder, args.compiler.parent / "../lib/libkiln_runtime.a"
    out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(dir=out) as temporary:
        modules = args.modules or Path(temporary)
        if not (modules / "decode.pb").exists():
            # PyTorch's memory is free again when this process ends.
            run(sys.executable, HERE / "export.py", args.model, modules, str(args.context))
        entries = modules / "prefill.pb", modules / "decode.pb"
        outputs = "-o", out / "chat.o", "--external-weights", out / "chat.weights"
        run(args.compiler, *entries, *outputs, *flags)
        sources = HERE / "main.cc", out / "chat.o", runtime, "-lpcre2-8"
        options = "-std=c++20", "-O2", "-pthread", f"-I{modules}", f"-I{out}", f"-I{kiln}/include"
        run(os.environ.get("CXX", "c++"), *options, *sources, "-o", out / "chat")


if __name__ == "__main__":
    main()
