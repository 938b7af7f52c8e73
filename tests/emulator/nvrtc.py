"""Compiles the shipped kernels with NVRTC, by real CuPy's own path, and checks what comes out. Needs no GPU.

Run it as a program: the process that runs the tests holds the stand-in as ``cupy``. It reaches into
CuPy 14 to stop where a binary would be handed to the driver.
"""

import argparse
import concurrent.futures
import functools
import importlib.util
import io
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from tests.emulator.cache import cached
from tests.emulator.catalogue import shipped_kernels

ALL_ARCHS = (75, 80, 86, 89, 90, 100, 120)
DEFAULT_ARCHS = ALL_ARCHS if os.environ.get("GPUCLUST_ALL_ARCHS") else (75, 90, 120)
MAX_STATIC_SHARED = 48 << 10
UNAVAILABLE = 77  # the exit status when a tool is missing

_FIGURES = {
    "registers": r"Used (\d+) registers",
    "spills": r"(\d+) bytes spill stores",
    "stack": r"(\d+) bytes stack frame",
    "shared": r"(\d+) bytes smem",
}


class _Compiled(Exception):
    """Carries the binary and its mangled names out of CuPy."""


class _Module:
    def _set_mapping(self, mangled_names):
        self.mangled_names = mangled_names

    def load(self, cubin):
        raise _Compiled(cubin + b"\0", self.mangled_names)  # CuPy drops the last byte, which nvdisasm needs


def _compile(source, expressions, arch):
    """Return the cubin, the mangled names and ptxas's report."""
    import cupy
    from cupy.cuda import compiler

    from gpuclust.engine.cuda.compiler import OPTIONS

    log = io.StringIO()
    arch_option = compiler._get_arch_for_options_for_nvrtc.__wrapped__  # its memoiser asks for a device
    with (
        mock.patch.object(compiler, "_get_arch_for_options_for_nvrtc", arch_option),
        mock.patch.object(compiler, "function", SimpleNamespace(Module=_Module)),
        mock.patch.dict(os.environ, CUPY_CACHE_IN_MEMORY="1", CUDA_CACHE_DISABLE="1"),
    ):
        try:
            cupy._core.core.compile_with_cache(
                source,
                (*OPTIONS, "--ptxas-options=-v"),
                arch=str(arch),
                prepend_cupy_headers=False,
                name_expressions=expressions,
                log_stream=log,
            )
        except _Compiled as done:
            return *done.args, log.getvalue()
    raise AssertionError("CuPy no longer loads a binary the way that this module expects.")


def _find_nvdisasm():
    wheels = importlib.util.find_spec("nvidia")
    folders = wheels.submodule_search_locations if wheels else []
    found = (path for folder in folders for path in Path(folder).glob("*/bin/nvdisasm"))
    return next(found, None) or shutil.which("nvdisasm")


def _tensor_core_functions(cubin, folder):
    (folder / "kernels.cubin").write_bytes(cubin)
    sass = subprocess.check_output([_find_nvdisasm(), "-c", folder / "kernels.cubin"], text=True)
    sections = re.split(r"^\s*\.section\s+\.text\.(\w+)", sass, flags=re.MULTILINE)
    return {name for name, code in zip(sections[1::2], sections[2::2], strict=True) if "HMMA" in code}


def measure(source, expressions, arch, disassemble):
    """Return the figures of each instantiation, or the compiler's error as ``{"error": ...}``."""
    import cupy

    from gpuclust.engine.cuda.compiler import OPTIONS

    def make(path):
        cubin, mangled_names, log = _compile(source, expressions, arch)
        reports = {part.split("'")[0]: part for part in log.split("Compiling entry function '")[1:]}
        with_hmma = _tensor_core_functions(cubin, path.parent) if disassemble else set()
        figures = [
            {key: max(map(int, re.findall(text, reports[name])), default=0) for key, text in _FIGURES.items()}
            | {"hmma": name in with_hmma}
            for name in map(mangled_names.get, expressions)
        ]
        path.write_text(json.dumps(figures))

    tools = cupy.__version__, cupy.cuda.nvrtc.getVersion(), Path(__file__).read_text(), OPTIONS
    try:
        return json.loads(cached((tools, source, expressions, arch, disassemble), ".json", make).read_text())
    except cupy.cuda.compiler.CompileException as error:
        return [{"error": str(error)}] * len(expressions)


def find_problems(kernel, figures):
    if "error" in figures:
        return [figures["error"]]
    rules = {
        "a hot kernel spills registers": kernel.hot and figures["spills"],
        "a hot kernel uses a stack": kernel.hot and figures["stack"],
        "static shared memory is over 48 KiB": figures["shared"] > MAX_STATIC_SHARED,
        "a tensor-core kernel has no HMMA": kernel.tensor_cores and not figures["hmma"],
    }
    return [problem for problem, broken in rules.items() if broken]


def check_kernel(kernel, arch):
    """Return a row for each variant. They are compiled together, which saves parsing the file for each."""
    from gpuclust.engine.cuda import compiler

    expressions = [compiler.name_expression(kernel.name, variant) for variant in kernel.variants]
    measured = measure(compiler.read_source(kernel.file), expressions, arch, kernel.tensor_cores)
    return [
        {"file": kernel.file, "kernel": expression, "arch": arch, "problems": find_problems(kernel, figures)}
        | figures
        for expression, figures in zip(expressions, measured, strict=True)
    ]


def check_kernels(kernels, archs):
    """Return the rows of every kernel on each of the architectures, raised to its oldest where older."""
    jobs = [(kernel, arch) for kernel in kernels for arch in sorted({max(a, kernel.min_arch) for a in archs})]
    n_workers = min(len(os.sched_getaffinity(0)), 8)
    with concurrent.futures.ProcessPoolExecutor(n_workers, multiprocessing.get_context("fork")) as pool:
        return [row for rows in pool.map(check_kernel, *zip(*jobs, strict=True)) for row in rows]


@functools.cache
def missing_tools():
    """Return why this layer cannot run here, or None."""
    try:
        _compile("#include <cuda_fp16.h>\n__global__ void probe() {}", ["probe"], ALL_ARCHS[0])
    except Exception as error:
        return (
            "Compiling kernels needs CuPy, NVRTC and the CUDA headers "
            f"(pip install cupy-cuda13x nvidia-cuda-nvrtc nvidia-cuda-runtime): {error}"
        )
    if not _find_nvdisasm():
        return "Reading machine code needs nvdisasm (pip install nvidia-cuda-nvdisasm)."
    return None


def print_table(rows):
    width = max((len(row["kernel"]) for row in rows), default=0)
    print(f"{'kernel':{width}}  arch", *(f"{key:>9}" for key in _FIGURES))
    for row in rows:
        print(f"{row['kernel']:{width}}  {row['arch']:4}", *(f"{row.get(key, '-'):>9}" for key in _FIGURES))
    problems = {problem: [] for row in rows for problem in row["problems"]}
    for row in rows:
        for problem in row["problems"]:
            problems[problem].append(f"{row['kernel']} on sm_{row['arch']}")
    for problem, places in problems.items():
        print(f"\nFAILED {', '.join(places)}: {problem}")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.emulator.nvrtc", description=__doc__.split("\n")[0]
    )
    parser.add_argument("files", nargs="*", metavar="FILE.cu", help="default: every file")
    parser.add_argument("--arch", type=int, action="append", help=f"may repeat; default: {DEFAULT_ARCHS}")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    options = parser.parse_args()
    if reason := missing_tools():
        print(reason, file=sys.stderr)
        return UNAVAILABLE
    files = {Path(file).name for file in options.files}
    kernels = [kernel for kernel in shipped_kernels() if kernel.file in files or not files]
    if unknown := files - {kernel.file for kernel in kernels}:
        parser.error(f"no Kernel is declared for {', '.join(sorted(unknown))}")
    rows = check_kernels(kernels, options.arch or DEFAULT_ARCHS)
    if options.json:
        print(json.dumps(rows))
    else:
        print_table(rows)
    return int(any(row["problems"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
