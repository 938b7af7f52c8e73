"""Builds the emulator's runtime, and CUDA source against it, with g++."""

import functools
import platform
import re
import shutil
import subprocess
from pathlib import Path

from tests.emulator import denormals
from tests.emulator.cache import cached

INCLUDE = Path(__file__).resolve().parent / "include"
RUNTIME = INCLUDE.parent / "runtime"
DYNAMIC_SHARED = 228 << 10  # more than any card has

# g++ instruments the code, and runtime/memory.cpp supplies the hooks in place of its libraries.
_CHECKS = (
    "-O1",
    "-fsanitize=thread,bounds,alignment,signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize=shift-exponent,float-cast-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
)
_KERNEL_FLAGS = (
    "-gdwarf-4",  # addr2line names the wrong file under version 5
    "-g1",
    "-fno-extern-tls-init",
    "-fno-gnu-unique",  # or two builds of one template would share their __shared__ arrays
    "-Werror=return-type",
    "-include",
    "cuda_emu.h",
)


class CompileException(Exception):
    """g++ refused the source. Named after CuPy's exception."""


def missing_tools():
    """Return why nothing can be built here, or None."""
    if missing := [tool for tool in ("g++", "readelf", "addr2line") if not shutil.which(tool)]:
        return f"The CUDA emulator needs {', '.join(missing)} on PATH (on Debian: apt install g++)."
    return None


def _run(*command):
    if reason := missing_tools():
        raise RuntimeError(reason)
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise CompileException(done.stderr)
    return done.stdout


@functools.cache
def _compiler():
    cpu = Path("/proc/cpuinfo")
    has_fma = platform.machine() == "x86_64" and cpu.exists() and " fma " in cpu.read_text()
    flags = "-std=c++17 -fPIC -ffp-contract=off -fno-strict-aliasing -fno-math-errno -fno-exceptions"
    return ("g++", *flags.split(), *["-mfma"] * has_fma, f"-I{INCLUDE}")


@functools.cache
def _fingerprint():
    files = [Path(__file__), Path(denormals.__file__), *sorted(INCLUDE.iterdir()), *sorted(RUNTIME.iterdir())]
    return _run("g++", "--version"), platform.machine(), _compiler(), [file.read_text() for file in files]


@functools.cache
def build_runtime(ucontext):
    """Return the path of the scheduler's shared library."""

    def make(path):
        flags = ["-O2", "-fvisibility=hidden", "-fno-semantic-interposition", *["-DEMU_UCONTEXT"] * ucontext]
        unit = path.with_name("runtime.cpp")  # one unit, so that the parts inline into each other
        unit.write_text("".join(f'#include "{file}"\n' for file in sorted(RUNTIME.glob("*.cpp"))))
        _run(*_compiler(), *flags, "-shared", "-Wl,-Bsymbolic-functions", unit, "-ldl", "-o", path)

    return cached((_fingerprint(), ucontext), ".so", make)


def build_kernels(code, names, settings):
    """Return the path of a shared library that exports the named kernels, numbered in order."""
    runtime = build_runtime(settings.ucontext)
    flags = (*_KERNEL_FLAGS, *(_CHECKS if settings.checked else ["-O2"]), f"-D__CUDA_ARCH__={settings.arch}0")

    def make(path):
        unit, assembly, kernels = (path.with_suffix(suffix) for suffix in (".cu", ".s", ".o"))
        tail = path.with_name("tail.cpp")
        exports = "".join(f"EMU_EXPORT({i}, {name})\n" for i, name in enumerate(names))
        unit.write_text(f'#line 1 "kernel.cu"\n{_enforce_launch_bounds(code)}\n#line 1 "exports"\n{exports}')
        _run(*_compiler(), *flags, "-x", "c++", "-S", unit, "-o", assembly)
        if platform.machine() == "x86_64":
            assembly.write_text(denormals.flush_float32(assembly.read_text()))
        _run("g++", "-c", assembly, "-o", kernels)
        tail.write_text(_shared_memory_source(kernels))
        _run(*_compiler(), "-shared", "-Wl,-Bsymbolic,--no-undefined", kernels, tail, runtime, "-o", path)

    return cached((str(runtime), flags, code, names), ".so", make)


def _enforce_launch_bounds(code):
    """Open each bounded kernel's body with a check. No macro can reach the body from the attribute."""
    bounded = (
        r"^(?![ \t]*(?://|#))[^\n]*?__launch_bounds__(\([^{;]*?\))\s*(?:void\s+)?\w+\s*\([^(){;]*\)\s*\{"
    )
    check = r"\g<0> emu::check_launch_bounds([](int n, auto...) { return n; }\1);"
    return re.sub(bounded, check, code, flags=re.MULTILINE)


def _shared_memory_source(kernels):
    """Return C++ that makes every ``extern __shared__`` name an alias of one buffer."""
    symbols = re.findall(r"(\w+)\s+TLS\s+\w+\s+\w+\s+(\w+)\s+([^.\s]\S*)", _run("readelf", "-sW", kernels))
    static_bytes = sum(int(size, 0) for size, section, _ in symbols if section != "UND")
    dynamic_names = [name for _, section, name in symbols if section == "UND"]
    return (
        f"alignas(128) __thread char emu_dynamic[{DYNAMIC_SHARED}];\n"
        'extern "C" void* emu_dynamic_shared() { return emu_dynamic; }\n'
        f'extern "C" int emu_static_shared() {{ return {static_bytes}; }}\n'
    ) + "".join(f'asm(".globl {name}; .set {name}, emu_dynamic");\n' for name in dynamic_names)


def source_lines(library, offset):
    """Return "file:line" for an instruction and for each call that inlined it, innermost first."""
    frames = _run("addr2line", "--inlines", "--basenames", "-e", library, hex(offset))
    return re.findall(r"\S+\.cuh?:[1-9]\d*", frames)
