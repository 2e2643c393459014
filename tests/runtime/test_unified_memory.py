"""Transfers without staging, and an integrated GPU's second heap, on the fake driver's layouts."""

import contextlib
import gc
import threading

import numpy as np
import pytest

import vkarray as vk
from tests.support import fake_driver
from tests.support.failures import default_context, fake_device, unified_gpu
from tests.support.fault_injection import Driver
from vkarray._runtime import parallel_copy, transfer

MIB = 1 << 20
MAP_FAILED = -5  # VK_ERROR_MEMORY_MAP_FAILED
COPIES = ("vkCmdCopyBuffer", "vkCmdUpdateBuffer")
# Sizes at which a discrete GPU uploads inline, through one staging buffer, and through both.
INLINE, STAGED, LONG = 1000, 300_000, 17 * MIB + 3


def random_bytes(size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


@contextlib.contextmanager
def expect_copy_commands(count):
    with Driver(*COPIES) as driver:
        yield
    assert sum(driver.calls[name] for name in COPIES) == count


@contextlib.contextmanager
def late_gpu(layout=fake_driver.APPLE):
    """An integrated GPU that works only when the host waits. Yields the batches that it holds."""
    with pytest.MonkeyPatch.context() as patch, fake_device("integrated", layout):
        default_context().stream.batches._busy_waits = False
        yield fake_driver.late_execution(patch.setattr)


def upload_into(block, values):
    """Upload to a block that has just been freed."""
    block.bin.free.remove(block)
    block.bin.free.insert(len(block.bin.free) if block.bin.reuse_index else 0, block)
    x = vk.asarray(values, storage="buffer")
    assert x._memory.block is block
    return x


@pytest.mark.parametrize(
    ("kind", "layout", "uploads", "downloads"),
    [
        ("integrated", fake_driver.APPLE, [0, 0, 0, 0], [0, 0, 0, 0]),
        ("cpu", fake_driver.APPLE, [0, 0, 0, 0], [0, 0, 0, 0]),
        # Their coherent memory is uncached.
        ("integrated", fake_driver.LUNAR_LAKE, [0, 0, 0, 0], [0, 1, 1, 3]),
        ("integrated", fake_driver.PHONE, [0, 0, 0, 0], [0, 1, 1, 3]),
        # Only a window of their main memory is mapped, or it is across a bus.
        ("integrated", fake_driver.DISCRETE_GPU, [0, 1, 1, 3], [0, 1, 1, 3]),
        ("discrete", fake_driver.DISCRETE_GPU, [1, 1, 1, 3], [0, 1, 1, 3]),
        ("discrete", fake_driver.RESIZABLE_BAR, [1, 1, 1, 3], [0, 1, 1, 3]),
        ("virtual", fake_driver.RESIZABLE_BAR, [1, 1, 1, 3], [0, 1, 1, 3]),
    ],
)
def test_the_copy_commands_of_each_layout(kind, layout, uploads, downloads):
    with fake_device(kind, layout):
        for size, up, down in zip((255, INLINE, STAGED, LONG), uploads, downloads, strict=True):
            a = random_bytes(size)
            with expect_copy_commands(up):
                x = vk.asarray(a, storage="buffer")
            with expect_copy_commands(down):
                assert np.array_equal(np.asarray(x[3:]), a[3:])


def test_a_transfer_of_several_segments(monkeypatch):
    monkeypatch.setattr(transfer, "_IN_PLACE_SEGMENT_BYTES", 5 * MIB + 1)
    a = random_bytes(LONG)
    with unified_gpu():
        assert np.array_equal(np.asarray(vk.asarray(a)), a)


@pytest.mark.parametrize("size", [INLINE, STAGED, LONG])
def test_a_download_waits_for_its_writer_and_is_a_copy(size):
    a = random_bytes(size)
    with late_gpu(), expect_copy_commands(0):
        x = vk.asarray(a)
        x += 1
        first = np.asarray(x)
        x += 1
        assert np.array_equal(np.asarray(x), a + 2)
        assert np.array_equal(first, a + 1)


def test_a_long_download_raises_device_errors():
    with late_gpu():
        x = vk.asarray(random_bytes(LONG))
        _bad = x[vk.asarray([LONG])]
        with pytest.raises(IndexError, match=str(LONG)):
            np.asarray(x)


@pytest.mark.parametrize("layout", [fake_driver.APPLE, fake_driver.LUNAR_LAKE])
@pytest.mark.parametrize(("size", "copies"), [(INLINE, 1), (STAGED, 1), (LONG, 0)])
def test_an_upload_to_a_block_that_the_device_still_uses(layout, size, copies):
    a, b = random_bytes(size), random_bytes(size, seed=1)
    with late_gpu(layout):
        stream = default_context().stream
        for submitted in (False, True):
            for written in (False, True):
                vk.synchronize()
                x, y = vk.asarray(a), vk.asarray(a)
                source, target = (y, x) if written else (x, y)
                vk.add(source, 1, out=target)
                vk.flush()
                if submitted:
                    stream.run_exclusive(stream.submit)
                block, completed = x._memory.block, stream.batches.completed
                del x, source, target
                with expect_copy_commands(copies):
                    z = upload_into(block, b)
                assert (stream.batches.completed == completed) == bool(copies)  # it did not wait
                vk.synchronize()
                assert np.array_equal(np.asarray(z), b)
                assert np.array_equal(np.asarray(y), a if written else a + 1)


@pytest.mark.parametrize("size", [STAGED, LONG])
def test_an_upload_to_an_idle_block_starts_other_work_and_does_not_wait_for_it(size):
    a = random_bytes(size)
    with late_gpu() as held, expect_copy_commands(0):
        x = vk.asarray(a)
        other, block = x[:5] + 1, x._memory.block
        vk.synchronize()
        other += 1
        vk.flush()
        del x
        x = upload_into(block, a[::-1])
        assert len(held) == 1
        assert np.array_equal(np.asarray(x), a[::-1])
        assert np.array_equal(np.asarray(other), a[:5] + 2)


def test_an_upload_to_a_block_that_a_replay_still_uses():
    a = np.arange(INLINE, dtype="int32")
    with late_gpu():
        total = vk.zeros(INLINE, "int32")

        @vk.capture
        def step(x):
            for _ in range(3):
                total[...] += vk.sort(x) + vk.asarray(a)

        x = vk.asarray(a)
        step(x), step(x), vk.synchronize()
        block, stream = x._memory.block, default_context().stream
        step(x)
        assert block.batch <= stream.batches.completed  # only a secondary command buffer uses it
        del x, step
        z = upload_into(block, -a)
        assert np.array_equal(np.asarray(total), 18 * a)
        assert np.array_equal(np.asarray(z), -a)


def test_an_upload_drops_the_cached_page_of_the_last_owner():
    with unified_gpu():
        x = vk.asarray(np.full(INLINE, 1, "int32"))
        assert [int(x[n]) for n in range(3)] == [1] * 3
        block = x._memory.block
        assert block.page
        del x
        vk.synchronize()
        with expect_copy_commands(0):
            x = upload_into(block, np.full(INLINE, 2, "int32"))
        assert [int(x[n]) for n in range(3)] == [2] * 3


def test_a_block_is_not_freed_while_an_abandoned_thread_copies_to_it(monkeypatch):
    resume, threads, join, copy = threading.Event(), [], threading.Thread.join, np.copyto

    class Interrupted(parallel_copy.SimpleQueue):
        def get(self):
            if threading.current_thread() is threading.main_thread():
                raise KeyboardInterrupt
            return super().get()

    def interrupt_again(thread):
        threads.append(thread)
        raise KeyboardInterrupt

    with unified_gpu(), monkeypatch.context() as patch:
        patch.setattr(parallel_copy, "_cpu_count", lambda: 2)
        patch.setattr(parallel_copy, "SimpleQueue", Interrupted)
        patch.setattr(threading.Thread, "join", interrupt_again)
        patch.setattr(np, "copyto", lambda *pair: resume.wait(30) and copy(*pair))
        with contextlib.suppress(KeyboardInterrupt):
            vk.asarray(np.ones(32 * MIB, "uint8"))
        gc.collect()  # from Python 3.12, the two exceptions and their frames form a cycle
        in_use = vk.stats()["bytes_in_use"]
        resume.set()
        join(*threads)
        assert (in_use, vk.stats()["bytes_in_use"]) == (32 * MIB, 0)


def fill_memory(storage):
    """Tensors of 16 MiB, each full of its index, until there is no room."""
    tensors = []
    with pytest.raises(vk.OutOfMemoryError, match="out of memory"):
        for n in range(20):
            tensors.append(vk.full((1024, 4096), n, "int32", storage=storage))
            vk.flush()
    return tensors


@pytest.mark.parametrize("storage", ["buffer", "texture2d"])
def test_an_integrated_gpu_spills_into_its_other_heap(storage):
    with fake_device("integrated", fake_driver.CARVE_OUT) as allocations:
        assert default_context().heap.size == 192 * MIB
        tensors = fill_memory(storage)
        heaps = [each.heap for each in allocations.values() if each.size == 16 * MIB]
        # The staging buffers take 16 MiB of the second heap, and the error log a few bytes.
        assert heaps == [0] * 4 + [1] * 6
        del tensors[1:-1]
        assert {tensor.storage for tensor in tensors} == {storage}
        assert (np.asarray(tensors[0] - tensors[-1]) == -9).all()


def test_a_tensor_larger_than_the_main_heap_spills_and_needs_no_staging():
    a = np.resize(random_bytes(100_003), 80 * MIB)
    with fake_device("integrated", fake_driver.CARVE_OUT), expect_copy_commands(0):
        assert np.array_equal(np.asarray(vk.asarray(a)), a)
        with pytest.raises(vk.OutOfMemoryError, match=f"heap allows {128 * MIB}"):
            vk.empty(129 * MIB, "uint8")


def test_a_discrete_gpu_does_not_spill(storage):
    with fake_device("discrete", fake_driver.CARVE_OUT):
        assert len(fill_memory(storage)) == 4


def test_memory_that_cannot_be_mapped_is_staged():
    a = random_bytes(LONG)
    with unified_gpu(), pytest.MonkeyPatch.context() as patch:

        @fake_driver.wrap(patch.setattr, "vkMapMemory")
        def _(real, device, memory, offset, size, *rest):
            is_staging = size < LONG
            return real(device, memory, offset, size, *rest) if is_staging else MAP_FAILED

        with expect_copy_commands(3):
            x = vk.asarray(a, storage="buffer")
        assert np.array_equal(np.asarray(x), a)
