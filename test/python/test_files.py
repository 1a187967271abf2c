"""Reading modules, writing and loading files, and the tools in the package."""

import importlib.metadata
import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kiln

HLO = """HloModule scale
ENTRY main {
  x = f32[3] parameter(0)
  factors = f32[3] constant({1, 2, 3})
  ROOT y = f32[3] multiply(x, factors)
}"""
STABLEHLO = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %factors = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %y = stablehlo.multiply %x, %factors : tensor<3xf32>
  return %y : tensor<3xf32>
}"""
WITH_WEIGHTS = HLO.replace("constant({1, 2, 3})", "parameter(1)")
MAIN = """#include <stdio.h>
#include "scale.h"
int main(void) {
  float x[] = {2, 2, 2}, y[3];
  kiln_context* context;
  if (kiln_context_create(&scale_program, NULL, &context) != KILN_OK) return 1;
  if (scale_run(context, &(scale_arguments){.x = x}, &(scale_results){.result = y})) return 1;
  printf("%g %g %g", y[0], y[1], y[2]);
}"""
TWOS = np.full(3, 2, np.float32)
SCRIPTS = Path(sys.executable).parent


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def assert_scales(executable):
    assert executable(TWOS).tolist() == [2, 4, 6]


@pytest.mark.parametrize("text", [HLO, HLO.replace("\n", " "), STABLEHLO])
def test_text_and_bytes(text):
    assert_scales(kiln.compile(text))
    assert_scales(kiln.compile(text.encode()))


@pytest.mark.parametrize("path", ["m.pb", Path("m.pb"), "{m}.pb"])
def test_paths(path):
    kiln.export(HLO, path=path)
    assert_scales(kiln.compile(path))
    assert_scales(kiln.compile(Path(path).read_bytes()))


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("absent.pb", "absent.pb"),
        (HLO.replace("multiply", "multiplie"), "multiplie"),
        (b"HloModule m\nENTRY e { \xff\xfe }", "module"),
        (b"", "module"),
    ],
)
def test_bad_modules(module, message):
    with pytest.raises(kiln.Error, match=message):
        kiln.compile(module)


@pytest.mark.parametrize(
    ("file", "message"), [("m.so", "shared library.*kiln.load"), ("m.o", "object file.*link it")]
)
def test_compiled_code_is_not_taken_for_a_module(tmp_path, file, message):
    path = tmp_path / file
    kiln.export(HLO, path=path)
    for source in (path, path.read_bytes()):
        with pytest.raises(kiln.Error, match=message):
            kiln.compile(source)
    with pytest.raises(kiln.Error, match=message):
        kiln.export(path, path=tmp_path / "again.o")


def test_bad_options():
    with pytest.raises(TypeError, match="not int"):
        kiln.compile(3)
    with pytest.raises(TypeError, match="unknown option 'strict'.*strict_numerics, .*threads"):
        kiln.compile(HLO, strict=True)
    with pytest.raises(TypeError, match="'cpu' cannot be 3"):
        kiln.compile(HLO, cpu=3)
    with pytest.raises(kiln.Error, match="abacus"):
        kiln.compile(HLO, cpu="abacus")
    with pytest.raises(kiln.Error, match="threads"):
        kiln.compile(HLO, threads=-1)
    with pytest.raises(ValueError, match=r"must end in \.o, \.so or \.pb"):
        kiln.export(HLO, path="m.a")
    with pytest.raises(ValueError, match="module alone, without external_weights"):
        kiln.export(HLO, path="m.pb", external_weights="m.weights")
    with pytest.raises(TypeError, match="takes no example arguments"):
        kiln.export(HLO, TWOS, path="m.o")


def test_options_reach_the_compiler_and_saved_files():
    denormals = np.full(3, 1e-40, np.float32)
    assert not kiln.compile(HLO)(denormals).any()
    strict = kiln.compile(HLO, strict_numerics=True)
    strict.save("strict.so")
    assert strict(denormals).all() and kiln.load("strict.so")(denormals).all()


def test_a_saved_module_drops_no_option():
    with pytest.raises(ValueError, match="without cpu, strict_numerics"):
        kiln.export(HLO, path="m.pb", cpu="x86-64", strict_numerics=True)
    with pytest.raises(TypeError, match="unknown option 'dynamic_shapes'"):
        kiln.export(HLO, path="m.pb", dynamic_shapes={})
    assert not Path("m.pb").exists()


def test_a_file_of_the_users_is_not_replaced():
    Path("m.pb").write_text("notes")
    with pytest.raises(kiln.Error, match="m.pb"):
        kiln.export(HLO, path="m.pb")
    assert Path("m.pb").read_text() == "notes"


def test_an_unknown_attribute_is_refused_unless_it_is_named():
    text = HLO.replace("(x, factors)", "(x, factors), nonsense=7")
    Path("m.hlo").write_text(text)
    for module in text, text.encode(), "m.hlo":
        with pytest.raises(kiln.Error, match="nonsense"):
            kiln.compile(module, ignore_attributes=["other"])
        kiln.compile(module, ignore_attributes=["nonsense"]).save("m.so")
        kiln.export(module, path="m.pb", ignore_attributes="nonsense")
        assert_scales(kiln.load("m.so"))
        assert_scales(kiln.compile("m.pb"))
    with pytest.raises(TypeError, match="'ignore_attributes' cannot be 3"):
        kiln.compile(HLO, ignore_attributes=3)


def test_save_and_load():
    compiled = kiln.compile(HLO)
    compiled.save("m.so")
    loaded = kiln.load(Path("m.so"), threads=1)
    assert_scales(loaded)
    assert (loaded.arguments, loaded.results) == (compiled.arguments, compiled.results)
    with pytest.raises(kiln.Error, match="copy its file"):
        loaded.save("again.so")


def test_load_sees_a_rewritten_file():
    kiln.export(HLO, path="m.so")
    old = kiln.load("m.so")
    kiln.export(HLO.replace("multiply", "subtract"), path="m.so")
    assert kiln.load("m.so")(TWOS).tolist() == [1, 0, -1]
    assert_scales(old)


def test_load_refuses_other_files():
    Path("text.so").write_text(HLO)
    for path in "text.so", "absent.so":
        with pytest.raises(kiln.Error, match=path):
            kiln.load(path)


def test_weights():
    header = json.dumps({"factors": {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]}})
    content = struct.pack("<Q", len(header)) + header.encode() + struct.pack("<3f", 1, 2, 3)
    Path("w.safetensors").write_bytes(content)
    frozen = kiln.compile(WITH_WEIGHTS, weights=Path("w.safetensors"))
    assert_scales(frozen)
    frozen.save("m.so", external_weights="m.weights")
    Path("m.weights").rename("moved.weights")
    assert_scales(kiln.load("m.so", external_weights="moved.weights"))


@pytest.mark.parametrize("file", ["net.o", "my-net.v2.o", "3d.o"])
def test_a_program_is_named_as_hlo_compile_names_it(file):
    Path("m.hlo").write_text(HLO)
    run(SCRIPTS / "hlo-compile", "m.hlo", "-o", file)
    (header,) = Path().glob("*.h")
    expected = header.read_text()
    header.unlink()
    kiln.export("m.hlo", path=file)
    assert header.read_text() == expected


def test_an_object_for_another_architecture():
    kiln.export(HLO, path="m.o", target="aarch64-linux-gnu", cpu="generic")
    assert struct.unpack_from("<H", Path("m.o").read_bytes(), 18) == (183,)  # EM_AARCH64


def test_an_object_links_with_the_runtime_in_the_package():
    kiln.compile(HLO).save("scale.o", name="scale")
    Path("main.c").write_text(MAIN)
    prefix = run(sys.executable, "-m", "kiln", "--prefix")
    runtime = [f"-I{prefix}/include", f"{prefix}/lib/libkiln_runtime.a", "-lm", "-pthread"]
    run("cc", "main.c", "scale.o", *runtime)
    assert run("./a.out") == "2 4 6"


def test_a_custom_call():
    source = Path(__file__).parents[2] / "docs/examples/extending/checked_log.c"
    prefix = run(sys.executable, "-m", "kiln", "--prefix")
    run("cc", "-shared", "-fPIC", source, f"-I{prefix}/include", "-lm", "-o", "log.so")
    module = HLO.replace("multiply(x, factors)", 'custom-call(x), custom_call_target="log"')
    log = kiln.compile(module, custom_calls={"log": "checked_log"}, link=Path("log.so").resolve())
    np.testing.assert_allclose(log(TWOS), np.log(TWOS), rtol=1e-6)
    with pytest.raises(kiln.Error, match="needs positive numbers"):
        log(-TWOS)


def test_cmake_finds_the_package():
    Path("scale.hlo").write_text(HLO)
    Path("main.c").write_text(MAIN)
    Path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.25)
        project(App C)
        find_package(Kiln REQUIRED)
        kiln_add_model(scale MODULE scale.hlo)
        add_executable(app main.c)
        target_link_libraries(app scale)""")
    prefix = run(sys.executable, "-m", "kiln", "--prefix")
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert run("build/app") == "2 4 6"


def test_tools_and_entry_points():
    Path("up.hlo").write_text(HLO)
    Path("down.hlo").write_text(HLO.replace("multiply", "subtract"))
    run(SCRIPTS / "hlo-compile", "up.hlo", "down.hlo", "-o", "m.so")
    assert_scales(kiln.load("m.so", entry="up"))
    assert kiln.load("m.so", entry="down")(TWOS).tolist() == [1, 0, -1]
    with pytest.raises(kiln.Error, match="choose one of the entry points"):
        kiln.load("m.so")
    assert "multiply" in run(SCRIPTS / "hlo-opt", "up.hlo")
    assert "f32[3]" in run(SCRIPTS / "hlo-run", "up.hlo", "--seed=1")


@pytest.mark.parametrize(
    ("library", "holder"),
    [
        ("nanobind", "Wenzel Jakob"),
        ("robin_map", "Thibaut Goetghebuer-Planchon"),
        ("numpy", "NumPy Developers"),
        ("xla", "The OpenXLA Authors"),
    ],
)
def test_the_package_has_the_notices_of_what_is_compiled_in(library, holder):
    assert holder in importlib.metadata.distribution("kiln").read_text(
        f"licenses/bundled/{library}"
    )


def test_the_core_imports_no_framework():
    script = f"""import kiln, sys
kiln.export({HLO!r}, path="m.so")
print({{"jax", "torch"}} & sys.modules.keys())"""
    assert run(sys.executable, "-c", script) == "set()"


def test_python_may_exit_during_a_call():
    script = f"""import kiln, numpy, threading
scale, started = kiln.compile({HLO!r}), threading.Event()
def call_for_ever():
    while True:
        scale(numpy.ones(3, "f"))
        started.set()
threading.Thread(target=call_for_ever, daemon=True).start()
started.wait()
print("done")"""
    assert run(sys.executable, "-c", script) == "done"


# Each of the three has an LLVM or a Protobuf of its own.
USES = {
    "kiln": f"import kiln, numpy; print(kiln.compile({HLO!r})(numpy.ones(3, 'f')).sum())",
    "jax": "import jax; print(jax.jit(lambda x: 2 * x)(3.0))",
    "torch": "import torch; print(torch.ones(6).sum().item())",
}


@pytest.mark.parametrize(
    "order", [("kiln", "jax", "torch", "kiln"), ("torch", "jax", "kiln", "jax")]
)
def test_import_order(order):
    for name in order:
        pytest.importorskip(name)
    script = "\n".join(USES[name] for name in order)
    assert run(sys.executable, "-c", script).split() == ["6.0"] * len(order)
