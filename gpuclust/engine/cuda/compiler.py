"""Turns a file of kernels/ into a kernel on the current card, and reads its parameters from the source."""

import re
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cupy as cp
import numpy as np

Variant: TypeAlias = tuple[str | int | bool, ...]

_PACKAGE = Path(__file__).resolve().parents[2]
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

OPTIONS = ("--std=c++17",)

_DTYPES = {
    "bool": np.bool_,
    "signed char": np.int8,
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "unsigned": np.uint32,
    "unsigned int": np.uint32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
    "__half": np.float16,
    "float": np.float32,
    "double": np.float64,
}
_QUALIFIERS = {"const", "volatile", "__restrict__", "*"}


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype
    pointer: bool


def read_source(file: str) -> str:
    """Return the file with our own headers written into it.

    CuPy's disk cache is keyed on this text alone, so with ``-I`` an edited header would run a stale kernel.
    """
    return _expand(file, ())


def _expand(file: str, includers: tuple[str, ...]) -> str:
    guard = "INCLUDED_" + re.sub(r"\W", "_", file)
    lines = [f"#ifndef {guard}", f"#define {guard}", f'#line 1 "{file}"']
    for number, line in enumerate((KERNELS / file).read_text(encoding="utf-8").splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*"([^"]+)"', line)
        if include and include[1] not in includers:
            lines += _expand(include[1], (*includers, file)), f'#line {number + 1} "{file}"'
        else:
            lines.append("" if include or line.startswith("#pragma once") else line)
    return "\n".join([*lines, "#endif\n"])


def name_expression(name: str, variant: Variant) -> str:
    """Return the C++ that names one instantiation, such as ``nearest<float, 4, true>``."""
    arguments = [str(value).lower() if isinstance(value, bool) else str(value) for value in variant]
    return f"{name}<{', '.join(arguments)}>" if variant else name


def compile_kernel(source: str, expression: str) -> Any:
    """Return one instantiation as a RawKernel on the current card. CuPy keeps the binary on disk."""
    return cp.RawModule(code=source, options=OPTIONS, name_expressions=[expression]).get_function(expression)


def check_toolkit() -> None:
    """Raise unless NVRTC and CUDA's headers are present, and the current card loads what they produce."""
    probe = '#include <cuda_fp16.h>\nextern "C" __global__ void probe(__half*) {}\n'
    cp.RawModule(code=probe, options=OPTIONS).compile()


def read_parameters(source: str, name: str, variant: Variant) -> list[Parameter]:
    """Return the parameters in a kernel's ``__global__`` declaration.

    A type may be a plain number type, a template parameter, or an alias at file scope.
    """
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", source, flags=re.DOTALL)
    head = r"(?:template\s*<([^{};]*?)>\s*)?(?:static\s+)?__global__\s[^{};]*?"
    declaration = re.search(rf"{head}\b{name}\s*\(([^()]*)\)\s*\{{", code)
    if declaration is None:
        raise ValueError(f"The source defines no __global__ function named {name}.")
    types = dict(re.findall(r"^using\s+(\w+)\s*=\s*([\w ]+);", code, flags=re.MULTILINE))
    for spelling, alias in re.findall(r"^typedef\s+([\w ]+)\s(\w+);", code, flags=re.MULTILINE):
        types[alias] = spelling
    for position, text in enumerate(_split(declaration[1] or "")):
        declared, _, default = text.partition("=")
        if declared.startswith(("class ", "typename ")):
            value = variant[position] if position < len(variant) else default
            types[declared.split()[-1]] = str(value).strip()
    return [_parameter(text, types, name) for text in _split(declaration[2])]


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _parameter(text: str, types: dict[str, str], kernel: str) -> Parameter:
    *words, name = re.findall(r"\w+|\S", text)
    spelling = " ".join(word for word in words if word not in _QUALIFIERS)
    for _ in types:  # an alias may name another
        spelling = types.get(spelling, spelling)
    if spelling not in _DTYPES or words.count("*") > 1:
        raise TypeError(f"{kernel}: '{text}' must be a named scalar or pointer of: {', '.join(_DTYPES)}.")
    return Parameter(name, np.dtype(_DTYPES[spelling]), "*" in words)
