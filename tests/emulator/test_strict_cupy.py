"""The stand-in refuses what CuPy would get silently wrong, and offers nothing that CuPy lacks."""

import inspect
import json
from types import SimpleNamespace

import numpy as np
import pytest

from tests.emulator import KernelFault, emulating, support, waits
from tests.emulator import strict_cupy as cp
from tests.emulator.nvrtc import UNAVAILABLE


@pytest.fixture
def kernel():
    support.need_emulator()
    code = "__global__ void store(int* out, int value) { if (out) *out = value; }"
    return cp.RawModule(code=code, name_expressions=["store"]).get_function("store")


ONE = np.int32(1)
HOST_BUGS = {
    "Python int": (TypeError, lambda k, a: k((1,), (1,), (a, 1))),
    "float for int": (TypeError, lambda k, a: k((1,), (1,), (a, np.float32(1)))),
    "0-d array for int": (TypeError, lambda k, a: k((1,), (1,), (a, a[0, 0]))),
    "missing argument": (TypeError, lambda k, a: k((1,), (1,), (a,))),
    "wrong dtype": (TypeError, lambda k, a: k((1,), (1,), (a.astype("i8"), ONE))),
    "host array": (TypeError, lambda k, a: k((1,), (1,), (a.get(), ONE))),
    "strided view": (TypeError, lambda k, a: k((1,), (1,), (a.T, ONE))),
    "empty grid": (KernelFault, lambda k, a: k((0,), (1,), (a, ONE))),
    "tall grid": (KernelFault, lambda k, a: k((1, 70000), (1,), (a, ONE))),
    "no opt-in": (KernelFault, lambda k, a: k((1,), (1,), (a, ONE), shared_mem=64 << 10)),
    "implicit download": (TypeError, lambda k, a: np.asarray(a)),
    "host operand": (TypeError, lambda k, a: np.ones(2) + a),
    "host assignment": (TypeError, lambda k, a: a.__setitem__(0, np.ones(2))),
    "index array": (TypeError, lambda k, a: a[a]),
    "comparison": (TypeError, lambda k, a: a == 0),
    "unlisted function": (AttributeError, lambda k, a: cp.unique(a)),
    "unlisted method": (AttributeError, lambda k, a: a.argsort()),
    "too much memory": (MemoryError, lambda k, a: cp.empty(1 << 40)),
}


@pytest.mark.parametrize(("error", "bug"), HOST_BUGS.values(), ids=HOST_BUGS)
def test_a_host_bug_raises(kernel, error, bug):
    array = cp.zeros((2, 2), "i4")
    kernel((1,), (1,), (array, ONE))
    with pytest.raises(error):
        bug(kernel, array)


def test_work_on_a_card_that_is_not_current_raises(kernel):
    array = cp.zeros(1, "i4")
    with emulating(n_cards=2), cp.cuda.Device(1):
        with pytest.raises(ValueError, match="not the current one"):
            array.fill(1)
        with pytest.raises(KernelFault, match="not the current one"):
            kernel((1,), (1,), (array, ONE))


def test_new_memory_is_aligned_and_poisoned():
    array = cp.empty(3, "f4")
    assert array.data.ptr % 256 == 0
    assert np.isnan(array.get()).all()


def test_only_downloads_and_synchronising_count_as_waits():
    before = waits()
    array = cp.asarray(np.arange(4))[1:].copy().astype("f8").reshape(3, 1)
    assert waits() == before
    assert float(array[0, 0]) == array.get()[0, 0] == 1
    cp.cuda.get_current_stream().synchronize()
    assert waits() == before + 3


def offered(owner, path):
    """Yield the dotted name of everything public, with its parameters' names."""
    for name, value in vars(owner).items():
        if name.startswith("_"):
            continue
        yield f"{path}.{name}", list(inspect.signature(value).parameters) if inspect.isfunction(value) else []
        if isinstance(value, SimpleNamespace) or inspect.isclass(value):
            yield from offered(value, f"{path}.{name}")


COMPARE = f"""
import functools, inspect, json, re, sys
try:
    import cupy
except ImportError:
    print("Comparing the stand-in with CuPy needs CuPy (pip install cupy-cuda13x).", file=sys.stderr)
    sys.exit({UNAVAILABLE})
for name, parameters in json.loads(sys.argv[1]):
    real = functools.reduce(getattr, name.split(".")[1:], cupy)
    if parameters:
        try:
            signature = str(inspect.signature(real))
        except ValueError:  # Cython puts it in the docstring
            signature = real.__doc__.splitlines()[0]
        assert set(parameters) <= set(re.findall(r"\\w+", signature)), (name, parameters, signature)
"""


def test_every_name_and_keyword_exists_in_cupy():
    names = list(offered(cp, "cupy"))
    assert ("cupy.ndarray.astype", ["self", "dtype", "order", "copy"]) in names
    done = support.run_with_real_cupy("-c", COMPARE, json.dumps(names))
    assert done.returncode == 0, done.stderr
