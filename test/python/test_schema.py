"""Compares what Kiln knows of XLA with what the installed jaxlib has, to catch its next change."""

import importlib
import pkgutil
import re
import subprocess
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

import kiln

jaxlib = pytest.importorskip("jaxlib")

ROOT = Path(__file__).parents[2]
FieldType = descriptor_pb2.FieldDescriptorProto

# They belong to ops, types and forms that Kiln refuses, so a module that sets one is refused too.
REFUSED_FIELDS = {
    "HloInstructionProto": {
        *("infeed_config", "outfeed_config", "outfeed_shape", "is_host_transfer", "padding_type"),
    },
    "LiteralProto": {"s1s", "u1s", "sparse_indices", "dynamic_sizes"},
}
REFUSED_OPS = {"dotgeneral", "infeed", "outfeed", "recv", "recvdone", "send", "senddone"}
RENAMED_OPS = {"optimizationbarrier": "optbarrier", "populationcount": "popcnt"}


def embedded_file(library, name):
    """A FileDescriptorProto starts with its name and ends with its syntax."""
    start = library.index(b"\n" + bytes([len(name)]) + name.encode() + b"\x12")
    ending = b"b\x06proto3"
    return descriptor_pb2.FileDescriptorProto.FromString(
        library[start : library.index(ending, start) + len(ending)]
    )


@pytest.fixture(scope="module")
def xla_schema():
    library = (Path(jaxlib.__file__).parent / "libjax_common.so").read_bytes()
    pool = descriptor_pool.DescriptorPool()

    def add(name):
        file = embedded_file(library, name)
        for dependency in file.dependency:
            add(dependency)
        pool.Add(file)

    add("xla/service/hlo.proto")
    return pool


@pytest.fixture(scope="module")
def kiln_schema():
    command = ["protoc", "--descriptor_set_out=/dev/stdout", "kiln_hlo.proto"]
    done = subprocess.run(command, cwd=ROOT / "proto", capture_output=True, check=True)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(done.stdout).file[0])
    return pool


def is_reserved(message, field):
    declared = descriptor_pb2.DescriptorProto()
    message.CopyToProto(declared)
    ranges = declared.reserved_range
    is_open = any(each.end >= 2**29 for each in ranges)
    return any(each.start <= field.number < each.end for each in ranges) and (
        is_open or field.name in declared.reserved_name
    )


def wire_form(field):
    kind = FieldType.TYPE_BYTES if field.type == FieldType.TYPE_STRING else field.type
    return field.name, kind, field.is_repeated


def differences(ours, theirs, seen):
    if (ours, theirs) in seen:
        return
    seen.add((ours, theirs))
    for field in theirs.fields:
        own = ours.fields_by_number.get(field.number)
        if own is None:
            if not is_reserved(ours, field) and field.name not in REFUSED_FIELDS.get(
                theirs.name, ()
            ):
                yield f"{field.full_name} = {field.number} is new"
        elif wire_form(own) != wire_form(field):
            yield f"{field.full_name} is not {own.full_name}"
        elif field.enum_type:
            known = {(value.name, value.number) for value in own.enum_type.values}
            for value in field.enum_type.values:
                if (value.name, value.number) not in known:
                    yield f"{field.enum_type.full_name}.{value.name} = {value.number} is new"
        elif field.message_type:
            yield from differences(own.message_type, field.message_type, seen)


def test_each_field_is_read_reserved_or_refused(kiln_schema, xla_schema):
    ours = kiln_schema.FindMessageTypeByName("kiln.proto.Module")
    theirs = xla_schema.FindMessageTypeByName("xla.HloModuleProto")
    seen = set()
    assert list(differences(ours, theirs, seen)) == []
    assert "ResultAccuracy" in {message.name for _, message in seen}


def test_each_opcode_is_known():
    modules = [each.name for each in pkgutil.iter_modules(jaxlib.__path__)]
    bindings = importlib.import_module("jaxlib._hlo" if "_hlo" in modules else "jaxlib._jax")
    theirs = {name[1:].lower() for name in bindings.HloOpcode.__members__}
    table = (ROOT / "include/kiln/ops.def").read_text()
    ours = {name.lower() for name in re.findall(r"^KILN_OP\((\w+),", table, re.MULTILINE)}
    assert {RENAMED_OPS.get(name, name) for name in theirs} - ours - REFUSED_OPS == set()


def test_each_of_jaxlibs_own_calls_is_known():
    from jaxlib import cpu

    libraries = [f"jaxlib.cpu.{each.name}" for each in pkgutil.iter_modules(cpu.__path__)]
    targets = [name for each in libraries for name in importlib.import_module(each).registrations()]
    assert "lapack_sgetrf_ffi" in targets

    def complaint(target):
        with pytest.raises(kiln.Error) as error:
            kiln.compile(
                f'ENTRY e {{ ROOT x = f32[] custom-call(), custom_call_target="{target}" }}'
            )
        return str(error.value).replace(target, "TARGET")

    unknown = complaint("no_such_target")
    assert [target for target in targets if complaint(target) == unknown] == []
