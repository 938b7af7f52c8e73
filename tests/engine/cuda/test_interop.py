import numpy as np
import pytest

from tests.emulator import emulating, installed, support, waits

pytest.importorskip("cupy")
from gpuclust.engine.cuda.interop import adopt, as_contiguous, card_of

TABLE = np.arange(24, dtype=np.float32).reshape(4, 6)


class Interface:
    def __init__(self, array, **changes):
        self.owner = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


class Tensor:
    """As much of a PyTorch tensor as matters: it refuses export while it tracks gradients."""

    def __init__(self, array, requires_grad=True, dtype="torch.float32"):
        self.array, self.requires_grad, self.dtype = array, requires_grad, dtype

    def detach(self):
        return Tensor(self.array, False, self.dtype)

    def float(self):
        return Tensor(self.array, self.requires_grad)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.requires_grad or self.dtype == "torch.bfloat16":
            raise BufferError("cannot export")
        return self.array.__dlpack__(**options)


class Frame:
    def __init__(self, array):
        self.array = array

    def to_cupy(self):
        return self.array


@pytest.fixture
def gpu():
    """A card that is not the current one, where there is a second."""
    with emulating(n_cards=2):
        yield support.new_runtime(int(installed()))


@pytest.mark.parametrize("wrap", [lambda array: array, Interface, Tensor])
@pytest.mark.parametrize("key", [np.s_[:], np.s_[1:, ::2]], ids=["whole", "strided"])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_adopting_shares_memory_on_the_same_card(gpu, wrap, key, dtype):
    source = gpu.upload(TABLE.astype(dtype))[key]
    array = adopt(wrap(source))
    assert card_of(wrap(source)) == array.device.id == gpu.index
    assert (array.data.ptr, array.strides) == (source.data.ptr, source.strides)
    np.testing.assert_array_equal(array.get(), TABLE.astype(dtype)[key], strict=True)


def test_the_callers_tensor_keeps_tracking_gradients(gpu):
    tensor = Tensor(gpu.upload(TABLE), dtype="torch.bfloat16")
    np.testing.assert_array_equal(adopt(tensor).get(), TABLE)
    assert tensor.requires_grad


def test_a_frame_is_gathered():
    frame = Frame(support.new_runtime().upload(TABLE))
    assert adopt(frame) is frame.array
    assert card_of(frame) == 0


@pytest.mark.parametrize(("stream", "n_waits"), [(None, 0), (1, 1)])
def test_an_interfaces_stream_is_waited_for(gpu, stream, n_waits):
    support.need_emulator()
    source, before = Interface(gpu.upload(TABLE), stream=stream), waits()
    adopt(source)
    assert waits() - before == n_waits


def test_an_empty_interface_with_a_null_pointer_is_adopted(gpu):
    assert adopt(Interface(gpu.empty((0, 3), np.float32), data=(0, False))).shape == (0, 3)


def test_a_host_array_is_refused():
    with pytest.raises(TypeError, match="not on an NVIDIA GPU"):
        adopt(TABLE)


def test_a_ready_array_is_not_copied(gpu):
    array = gpu.upload(TABLE)[2:]
    assert as_contiguous(array, np.float32) is array


@pytest.mark.parametrize(
    ("view", "dtype"),
    [(lambda a: a, np.float64), (lambda a: a.T, np.float32), (lambda a: a[1:], np.float32)],
    ids=["dtype", "order", "alignment"],
)
def test_any_other_array_is_copied_on_its_card(gpu, view, dtype):
    source = gpu.upload(TABLE)
    array = as_contiguous(view(source), dtype)
    assert (array.flags.c_contiguous, array.data.ptr % 16, array.device.id) == (True, 0, gpu.index)
    np.testing.assert_array_equal(array.get(), view(TABLE).astype(dtype), strict=True)
    np.testing.assert_array_equal(source.get(), TABLE)
