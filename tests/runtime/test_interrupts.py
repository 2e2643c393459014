"""Ctrl-C at each point where Python checks for signals, and during a wait for the device."""

import contextlib
import dis
import functools
import signal
import sys
import threading
import time
from collections import Counter

import pytest

import vkarray as vk
from tests.support.failures import (
    PROGRAMS,
    ProgramRun,
    assert_one_owner_each,
    default_context,
    discrete_gpu,
    expected_states,
    frozen_gc,
    unified_gpu,
)
from tests.support.fault_injection import Driver
from tests.support.helpers import fusing, run_script
from vkarray._core import interrupts
from vkarray._runtime.binding import api

needs_timers = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no timer signals here")


FUNCTION_ENTRY = -1  # in place of a bytecode offset


@functools.cache
def _signal_checks_and_handlers(code):
    """The offsets after which Python checks for signals, and each offset's exception handler."""
    bytecode = dis.Bytecode(code)
    signal_checks = {
        each.offset
        for each in bytecode
        if each.opname in ("CALL", "CALL_KW", "CALL_FUNCTION_EX") or "JUMP_BACKWARD" in each.opname
    }
    ranges = bytecode.exception_entries
    return signal_checks, {at: each.target for each in ranges for at in range(each.start, each.end)}


@contextlib.contextmanager
def at_signal_checks(callback):
    """Call `callback(place)` on entry to each vkarray function, and after its calls and loops.

    A place is a code object and a bytecode offset in it.
    """

    def enter(frame, *_):
        if not frame.f_globals.get("__name__", "").startswith("vkarray."):
            return None
        code, current = frame.f_code, None
        signal_checks, handlers = _signal_checks_and_handlers(code)

        def advance(frame, event, _):
            nonlocal current
            previous, current = current, frame.f_lasti if event == "opcode" else None
            # A real signal is raised from the earlier instruction, so both must have the same
            # exception handler.
            if (
                previous in signal_checks
                and current
                and handlers.get(previous) == handlers.get(current)
            ):
                callback((code, previous))
            return advance

        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        callback((code, FUNCTION_ENTRY))
        return advance

    original = sys.gettrace()
    # Python 3.12 sends no opcode events unless some frame has asked for them first.
    sys._getframe().f_trace_opcodes = True
    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(original)


class HazardChecker:
    """Watches the commands that reach Vulkan, and notes each one that is missing a barrier."""

    def __init__(self, monkeypatch):
        stream = default_context().stream
        self.missed = []
        # The blocks used since the last barrier, and the next command's (reads, writes).
        self._read, self._written, self._declared_access = set(), set(), ((), ())
        self._without_final_barrier = set()  # holds secondary command buffers
        self._needs_barrier = False  # after a secondary buffer that does not end with one

        def observe(owner, name, note):
            def call_and_note(*args, real=getattr(owner, name)):  # noqa: B008
                result = real(*args)
                note(*args)
                return result

            monkeypatch.setattr(owner, name, call_and_note)

        self._stream = stream
        observe(stream, "access", lambda *blocks: setattr(self, "_declared_access", blocks))
        observe(stream, "_pipeline_barrier", self._barrier)
        observe(stream, "_dispatch", self._command)
        # A secondary buffer looks these functions up when it is created.
        observe(api, "vkCmdPipelineBarrier2", self._barrier)
        observe(api, "vkCmdDispatch", self._command)
        observe(api, "vkCmdCopyBuffer", self._command)
        observe(api, "vkCmdUpdateBuffer", self._command)
        observe(api, "vkCmdExecuteCommands", self._secondary)

    def _barrier(self, commands, dependency):
        if dependency in (self._stream._hazard_barrier, self._stream._final_barrier):
            self._without_final_barrier.discard(commands)
            if commands in self._stream.batches._buffers:
                self._read, self._written, self._needs_barrier = set(), set(), False

    def _command(self, commands, *_):
        if commands not in self._stream.batches._buffers:
            self._without_final_barrier.add(commands)
            return
        reads, writes = map(set, self._declared_access)
        if self._needs_barrier or self._written & (reads | writes) or self._read & writes:
            self.missed.append(self._declared_access)
        self._read |= reads
        self._written |= writes

    def _secondary(self, _commands, _count, pointer):
        if self._needs_barrier or self._read or self._written:
            self.missed.append(pointer)
        self._needs_barrier = pointer[0] in self._without_final_barrier


def run_until(name, step):
    run = ProgramRun(name)
    for earlier in range(step):
        run.do(earlier)
    return run


def interrupt_points(name, step):
    """Each `(place, nth)` at which the statement can be interrupted; `nth` counts the visits."""
    run, visited = run_until(name, step), []
    with at_signal_checks(visited.append):
        run.do(step)
    run.finish(step + 1)
    return [(place, nth) for place, count in Counter(visited).items() for nth in range(count)]


def interrupt_at(name, step, place, nth, expected):
    """Interrupt a statement, and check the state. Returns whether KeyboardInterrupt propagated."""
    run, visits_left = run_until(name, step), nth

    def callback(here):
        nonlocal visits_left
        if here == place:
            visits_left -= 1
        if visits_left < 0:
            raise KeyboardInterrupt

    interrupted = False
    try:
        with at_signal_checks(callback):
            run.do(step)
    except KeyboardInterrupt:
        interrupted = True
    where = (run.statements[step], place, nth)
    assert_one_owner_each(run.tensors().values())
    old, new, actual = expected[step], expected[step + 1], run.values()
    # A statement may bind a name, or change a tensor in place.
    assert actual == new or (interrupted and actual == old), where
    took_effect = actual != old or not interrupted
    assert run.finish(step + 1 if took_effect else step) == expected[-1], where
    return interrupted


def sweep(name, monkeypatch, should_interrupt):
    """Interrupt a program at each `(place, nth)` that `should_interrupt` accepts, in turn."""
    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", lambda error: unraisable.append(error.exc_type))
    with frozen_gc(), fusing(True, at_once=True):
        expected = expected_states(name)
        vk.synchronize()
        hazards = HazardChecker(monkeypatch)
        default_context().stream.run_exclusive(default_context().stream.barrier)
        interrupt_count = 0
        for step in range(len(expected) - 1):
            for place, nth in interrupt_points(name, step):
                if not should_interrupt(place, nth):
                    continue
                interrupt_count += interrupt_at(name, step, place, nth, expected)
                assert not hazards.missed, (step, place, nth)
    assert interrupt_count > 10
    assert set(unraisable) <= {KeyboardInterrupt}


@pytest.mark.parametrize("name", ["fusion", "views", "masks", "capture"])
def test_ctrl_c_at_each_place_that_keeps_state(name, monkeypatch):
    files = (
        "graph.py",
        "nodewise.py",
        "structure.py",
        "launcher.py",
        "eager.py",
        "masking.py",
        "trace>",  # generated code, whose file name is <vkarray trace>
    )
    files = {"capture": ("capture.py", "replay.py", "secondary.py")}.get(name, files)
    files += ("recording.py", "transfer.py", "stream.py", "encoder.py", "batches.py")
    seen = set()

    def first_time(place, _nth):
        code, _ = place
        is_new = place not in seen
        seen.add(place)
        return is_new and code.co_filename.endswith(files)

    sweep(name, monkeypatch, first_time)


@pytest.mark.parametrize("gpu", [discrete_gpu, unified_gpu])
def test_ctrl_c_at_each_place_in_each_kind_of_transfer(gpu):
    files = ("transfer.py", "parallel_copy.py", "stream.py", "batches.py")
    with gpu(), pytest.MonkeyPatch.context() as patch:
        sweep(
            "transfers", patch, lambda place, nth: not nth and place[0].co_filename.endswith(files)
        )


@pytest.mark.long
@pytest.mark.parametrize("name", PROGRAMS)
def test_ctrl_c_at_every_point(name, monkeypatch):
    sweep(name, monkeypatch, lambda _place, nth: nth < 3)


@pytest.mark.long
@pytest.mark.parametrize("name", ["transfers", "capture"])
def test_ctrl_c_at_every_point_with_staged_transfers(name):
    with discrete_gpu(), pytest.MonkeyPatch.context() as patch:
        test_ctrl_c_at_every_point(name, patch)


@needs_timers
def test_real_interrupts_lose_no_write_and_repeat_none():
    source = """
        import random, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(0)
        x, count = vk.zeros(8, dtype="int32"), 0
        for _ in range(20):
            x += 1
            count = (x + x).tolist()[0] // 2
        for _ in range(300):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 1e-3), 0.05)
                try:
                    while True:
                        x += 1
                        count += 1
                        assert (x + x).tolist() == [2 * count] * 8
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            assert x.tolist() in ([count] * 8, [count + 1] * 8)
            count = int(x[0])
    """
    run_script(source)


@pytest.mark.parametrize("wait", [vk.VkTensor.tolist, lambda _: vk.synchronize()])
def test_sigint_ends_a_wait_and_the_result_can_be_read_later(wait):
    stream, x = default_context().stream, vk.arange(3) + 1
    # Stall the device: its next batch waits for a semaphore that only the host signals.
    timeline = api.new("VkSemaphoreTypeCreateInfo", semaphoreType=api.VK_SEMAPHORE_TYPE_TIMELINE)
    info = api.new("VkSemaphoreCreateInfo", pNext=timeline)
    gate = api.create("vkCreateSemaphore", "VkSemaphore", default_context().handle, info)
    stages = api.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
    gate_wait = api.new("VkSemaphoreSubmitInfo", semaphore=gate, value=1, stageMask=stages)
    submitted, wait_ended = threading.Event(), threading.Event()

    def behind_the_gate(real, queue, count, batch, fence):
        gated = api.ffi.new("VkSubmitInfo2*", batch[0])
        gated.waitSemaphoreInfoCount, gated.pWaitSemaphoreInfos = 1, gate_wait
        result = real(queue, count, gated, fence)
        submitted.set()
        return result

    def interrupt_then_open():
        submitted.wait(60)
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)
        interrupted_in_time.append(wait_ended.wait(5))
        signalled = api.new("VkSemaphoreSignalInfo", semaphore=gate, value=1)
        api.call("vkSignalSemaphore", default_context().handle, signalled)

    interrupted_in_time, thread = [], threading.Thread(target=interrupt_then_open)
    original = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread.start()
    try:
        with Driver() as driver, pytest.raises(KeyboardInterrupt):
            driver.inject("vkQueueSubmit2", behind_the_gate)
            wait(x)
        assert stream.batches.poll() < stream.batches.submissions
    finally:
        wait_ended.set()
        thread.join()
        signal.signal(signal.SIGINT, original)
    assert interrupted_in_time == [True]
    assert x.tolist() == [1, 2, 3]


def test_ctrl_c_is_deferred_while_operators_are_imported():
    source = """
        import signal
        from vkarray._dispatch import registry

        def interrupting(op, operator, enter=registry.add_operator, **options):
            enter(op, operator, **options)
            registry.add_operator = enter
            signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        registry.add_operator = interrupting
        with pytest.raises(KeyboardInterrupt):
            vk.ones(2)
        assert vk.ones(2).tolist() == [1, 1]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    """
    run_script(source)


def test_a_second_ctrl_c_is_not_deferred():
    received = []
    original = signal.signal(signal.SIGINT, lambda *_: received.append(True))
    try:
        with interrupts.deferred():
            signal.raise_signal(signal.SIGINT)
            assert not received
            signal.raise_signal(signal.SIGINT)
            assert received
    finally:
        signal.signal(signal.SIGINT, original)
