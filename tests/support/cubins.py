"""Holds cubins to the limits that NVIDIA publishes. As a program, it builds the given models for five architectures."""

import io
import struct
import sys
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

import gpucache
from gpucache_schema import BinaryFormat, CompiledModel, decode

REGISTERS_OF_A_BLOCK = {"sm_53": 32768, "sm_75": 65536, "sm_87": 65536, "sm_90": 65536, "sm_120": 65536}
THREADS, SHARED_MEMORY = 1024, 48 << 10
WITH_DYNAMIC_MEMORY = {"sm_90": 227 << 10}
RESERVED_SHARED_MEMORY = 1 << 10
"""From sm_90 on, a cubin counts the driver's share with the kernel's."""
REGISTER_COUNT = b"\x04\x2f\x08\x00"
"""How that attribute starts. A symbol's number and the count follow."""


def resources(cubin):
    """A thread's registers and a block's shared bytes, by kernel."""
    elf = ELFFile(io.BytesIO(cubin))
    symbols, attributes = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".nv.info").data()
    found = {}
    for record in attributes.split(REGISTER_COUNT)[1:]:
        symbol, registers = struct.unpack_from("<II", record)
        name = symbols.get_symbol(symbol).name
        shared = elf.get_section_by_name(f".nv.shared.{name}")
        found[name] = registers, shared["sh_size"] if shared else 0
    return found


def check_limits(model, cubins, architecture):
    used = [resources(cubin) for cubin in cubins]
    reserved = RESERVED_SHARED_MEMORY if int(architecture.removeprefix("sm_")) >= 90 else 0
    for operation in model.operations():
        (registers, shared), (threads, _, _) = used[operation.program][operation.kernel], operation.work_group
        what = f"{operation.variant} on {architecture}: {threads} threads, {registers} registers, {shared} bytes"
        assert threads <= THREADS, what
        assert shared <= SHARED_MEMORY + reserved, what
        assert shared + operation.local_memory <= WITH_DYNAMIC_MEMORY.get(architecture, SHARED_MEMORY) + reserved, what
        assert 0 < (registers + -registers % 8) * (threads + -threads % 32) <= REGISTERS_OF_A_BLOCK[architecture], what


def build_and_check(source, architecture, folder, **options):
    path = Path(folder, f"{architecture}.gpum")
    gpucache.precompile(source, target=architecture, output=path, cache=False, **options)
    model = decode(path.read_bytes(), CompiledModel)
    assert all(program.format is BinaryFormat.CUDA_CUBIN for program in model.programs)
    check_limits(model, [program.binary.read() for program in model.programs], architecture)
    return model


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number, source in enumerate(sys.argv[1:]):
            precision = ("fp32", "fp16")[number % 2]
            for architecture in REGISTERS_OF_A_BLOCK:
                build_and_check(source, architecture, scratch, precision=precision)
            print(f"ok  {Path(source).stem}, {precision}", flush=True)
