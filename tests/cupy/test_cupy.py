"""CuPy's names, in `vkarray.cupy` and `vkarray.cupyx`, and the hints for them in `vkarray`."""

import gc
import pickle
import threading
import time

import numpy as np
import pytest

import vkarray as vk
import vkarray.cupy as cp
from vkarray import cupyx


def test_it_has_all_of_vkarray():
    assert (cp.sin, cp.ndarray, cp.linalg, cp.float32) == (
        vk.sin,
        vk.VkTensor,
        vk.linalg,
        np.float32,
    )
    names = {}
    exec("from vkarray.cupy import *", names)
    assert names["asnumpy"] is cp.asnumpy
    assert names["zeros"] is vk.zeros
    assert names["random"] is cp.random


def test_a_star_import_leaves_other_libraries_alone():
    import vkarray.scipy  # noqa: F401

    assert not {"scipy", "cupy", "cupyx"} & set(vk.__all__)


def test_get_and_set(storage):
    a = np.arange(6, dtype="float32").reshape(2, 3)
    x = cp.asarray(a, storage=storage, blocking=True)
    assert type(x.get()) is np.ndarray
    np.testing.assert_array_equal(x.get(), a, strict=True)
    assert x.get(order="f").flags.f_contiguous
    out = np.empty((3, 2), "float32").T
    assert x.get(out=out) is out
    np.testing.assert_array_equal(out, a)
    lazy = x + 1
    x.set(a[::-1].astype(">f4"))
    x[0].set(np.float32([7, 8, 9]))
    assert x.tolist() == [[7, 8, 9], [0, 1, 2]]
    np.testing.assert_array_equal(cp.asnumpy(lazy), a + 1)
    assert x.T.get(order="A").flags.f_contiguous
    assert cp.asnumpy(a) is a
    assert cp.asnumpy([1, 2]).tolist() == [1, 2]
    assert x.sum().get().shape == ()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.set([1, 2]), TypeError, "set: arr must be a NumPy array, not a list"),
        (lambda x: x.set(np.ones(2, "int8")), TypeError, "set: arr has dtype int8"),
        (lambda x: x.set(np.ones(1, "float32")), ValueError, r"set: arr has shape \(1,\)"),
        (lambda x: x.get(out=np.ones(3, "float32")), ValueError, r"get: out has shape \(3,\)"),
        (lambda x: x.get(order="Z"), ValueError, "get: order"),
        (lambda x: vk.broadcast_to(x, (2, 2)).set(np.eye(2, dtype="f4")), ValueError, "read-only"),
    ],
)
def test_bad_copies_change_nothing(call, error, words):
    x = cp.asarray([1, 2], "float32")
    with pytest.raises(error, match=words):
        call(x)
    assert x.tolist() == [1, 2]


def test_array_takes_cupys_arguments():
    x = cp.array([1, 2], "int32", False)
    assert cp.array(x, copy=False) is x
    assert cp.array(x) is not x
    assert cp.array(x, None, True, "K", False, 2).shape == (1, 2)


def test_get_array_module():
    assert cp.get_array_module(1, np.ones(2), cp.ones(2)) is cp
    assert cp.get_array_module(1, np.ones(2)) is cp.get_array_module() is np


def test_devices():
    device = cp.ones(1).device
    assert cp.is_available() and cp.cuda.is_available()
    assert cp.cuda.runtime.getDeviceCount() == len(vk.devices())
    assert (
        cp.cuda.Device() is cp.cuda.Device(np.int8(device.id)) is cp.cuda.Device(device) is device
    )
    assert isinstance(device, cp.cuda.Device)
    assert cp.cuda.runtime.getDeviceProperties(device.id)["name"].decode() == device.name
    free, total = cp.cuda.runtime.memGetInfo()
    assert 0 < free < total
    with pytest.raises(ValueError, match="Device: device 99 matches none"):
        cp.cuda.Device(99)


def test_the_current_device(other_device):
    usual, seen = cp.cuda.Device(), []

    def devices():
        made = cp.ones(2), cp.asarray([1]), cp.random.rand(2), cp.arange(2), cp.add(1, 2), cp.eye(2)
        return {*(x.device for x in made), cp.add([1], 2).device, cp.sin(1.0).device}

    assert devices() == {usual}
    with cp.cuda.Device(other_device.id) as entered:
        assert devices() == {entered} == {other_device}
        assert cp.cuda.runtime.getDevice() == other_device.id
        with usual:
            assert devices() == {usual}
            cp.cuda.runtime.setDevice(other_device.id)
            assert devices() == {other_device}
        thread = threading.Thread(target=lambda: seen.append(cp.cuda.Device()))
        thread.start()
        thread.join()
    assert devices() == {usual} == set(seen)


def test_events_time_the_work_between_them():
    x = cp.asarray(np.ones((300, 300), "float32"))
    (x @ x).get()
    first, second, third = cp.cuda.Event(), cp.cuda.Event(), cp.cuda.Event()
    assert first.done
    with pytest.raises(RuntimeError, match="both events must have been recorded"):
        cp.cuda.get_elapsed_time(first, second)
    before, start = vk.stats()["dispatches"], time.perf_counter()
    first.record()
    y = x @ x
    second.record()
    assert vk.stats()["dispatches"] > before
    second.synchronize()
    assert first.done and second.done
    one = cp.cuda.get_elapsed_time(first, second)
    assert 0 < one < 1000 * (time.perf_counter() - start)
    third.record()
    whole = cp.cuda.get_elapsed_time(first, third)
    assert whole == pytest.approx(one + cp.cuda.get_elapsed_time(second, third))
    assert float(y[0, 0]) == 300


def test_streams_keep_the_order_of_calls():
    streams, x = [cp.cuda.Stream(non_blocking=True) for _ in range(2)], cp.zeros(4)
    for stream in streams:
        with stream:
            assert cp.cuda.get_current_stream() is stream
            x = x * 2 + 1
            streams[1].wait_event(stream.record())
    assert cp.cuda.get_current_stream() is cp.cuda.Stream.null
    streams[0].synchronize()
    assert cp.cuda.Stream.null.done
    assert x.get(stream=streams[1]).tolist() == [3] * 4


def test_synchronize_raises_a_device_side_error():
    _held = cp.ones(3)[cp.asarray([7]) + 1]
    with pytest.raises(IndexError):
        cp.cuda.Stream.null.synchronize()


def test_the_memory_pool():
    pool, size = cp.get_default_memory_pool(), 32 << 20
    cp.ones(1).get()  # so that the device is open
    gc.collect()
    pool.free_all_blocks()
    used = pool.used_bytes()
    x = cp.ones(size, "uint8", storage="buffer")
    assert pool.used_bytes() >= used + size
    del x
    assert pool.used_bytes() <= used
    total = pool.total_bytes()
    assert total - used >= size <= pool.free_bytes()
    pool.free_all_blocks()
    assert pool.total_bytes() <= total - size


def test_fuse_keeps_the_function():
    for decorator in (cp.fuse, cp.fuse(), cp.fuse(kernel_name="twice")):
        assert decorator(lambda x: 2 * x)(cp.ones(1)).tolist() == [2]


def test_scatters():
    x, index = cp.zeros((2, 3), "int32"), (cp.asarray([0, 0, 1]), [1, 1, 2])
    cupyx.scatter_add(x, index, cp.asarray([1, 2, 3], "int32"))
    cp.scatter_add(x, index, 1)
    assert x.tolist() == [[0, 5, 0], [0, 0, 4]]
    cupyx.scatter_max(x, index, np.int32([9, 7, 1]))
    cupyx.scatter_min(x, index, np.int32([20, 30, 2]))
    assert x.tolist() == [[0, 9, 0], [0, 0, 2]]
    assert cupyx.rsqrt(cp.asarray([4.0])).tolist() == [0.5]


@pytest.mark.parametrize("source", [cp.random, cp.random.RandomState(1)], ids=["global", "state"])
def test_random_functions_take_a_dtype(source):
    for x in (source.rand(2, 500, dtype="f4"), source.uniform(0, 1, (2, 500), dtype=cp.float32)):
        assert (x.shape, x.dtype) == ((2, 500), np.float32)
        assert abs(float(x.mean()) - 0.5) < 0.1
    assert source.randn().get().shape == ()
    assert source.randint(0, 5, 3, dtype="int8").dtype == np.int8
    assert float(source.rand(20_000, dtype="float16").max()) < 1
    assert pickle.loads(pickle.dumps(cp.random.rand)) is cp.random.rand


def test_a_seed_is_shared_with_vkarray():
    cp.random.seed(3)
    first = cp.random.rand(3).tolist()
    vk.random.seed(3)
    assert vk.random.rand(3).tolist() == first


def test_the_profilers_benchmark():
    before = vk.stats()["dispatches"]
    result = cupyx.profiler.benchmark(cp.sin, (cp.ones(100),), n_repeat=4, n_warmup=1)
    assert vk.stats()["dispatches"] - before >= 5
    assert (result.cpu_times.shape, result.gpu_times.shape) == ((4,), (1, 4))
    assert result.gpu_times.min() > 0
    assert str(result).startswith("sin: CPU ")


@pytest.mark.parametrize("name", ["RawKernel", "RawModule", "ElementwiseKernel", "ReductionKernel"])
def test_cuda_kernels_point_to_ours(name):
    with pytest.raises(NotImplementedError, match=rf"{name}: .* vk\.ops\.\w+.*docs/porting\.md"):
        getattr(cp, name)("float32 x", "float32 y", "y = x", name="copy")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cuda", "vkarray.cupy"),
        ("asnumpy", "to_numpy"),
        ("grad", "no automatic differentiation"),
        ("jit", "vk.capture"),
        ("sparse", "vkarray.scipy.sparse"),
    ],
)
def test_near_misses_get_a_hint(name, words):
    with pytest.raises(AttributeError, match=words):
        getattr(vk, name)


@pytest.mark.parametrize("dtype", [None, "float32", "int32", bool])
@pytest.mark.parametrize("kind", ["csr_array", "coo_matrix", "dok_array", "lil_matrix"])
@pytest.mark.parametrize("convert", [vk.asarray, vk.array])
def test_a_sparse_matrix_is_no_array(convert, kind, dtype):
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(TypeError, match=r"vkarray\.scipy\.sparse"):
        convert(getattr(sparse, kind)(np.eye(3)), dtype)
