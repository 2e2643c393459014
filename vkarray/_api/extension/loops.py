"""Old lavapipe ends long loops silently. There, users' code that loops is checked as it ends."""

from vkarray._runtime.device import Device
from vkarray._runtime.faults import Fault


def are_capped(device: Device) -> bool:
    return device._offers.caps_loops


def fault(op: str) -> Fault:
    return Fault(
        RuntimeError,
        f"{op}: the result is wrong, since this driver ended a thread's loops after 65535 "
        "iterations; `python -m vkarray setup` installs a newer software driver",
    )
