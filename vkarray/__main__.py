"""`python -m vkarray`: report the devices, install the software driver, or manage the cache."""

import argparse
import os
import subprocess
import sys

import vkarray
from vkarray._core import settings
from vkarray._runtime import capabilities, compiler, device, diskcache, software

_LIMITS = (
    "maxImageDimension3D",
    "maxImageDimension2D",
    "maxMemoryAllocationSize",
    "maxBufferSize",
    "maxPushConstantsSize",
    "maxComputeWorkGroupCount",
    "maxComputeWorkGroupInvocations",
    "maxComputeSharedMemorySize",
    "subgroupSize",
)


def _info(_: argparse.Namespace) -> None:
    print(f"vkarray {vkarray.__version__}")
    print(f"compiler: {compiler.find().name}")
    print(f"cache: {settings.cache_dir()}")
    for each in device.devices():
        mark = " (default)" if each is device.default_device() else ""
        print(f"\ndevice {each.index}{mark}: {each.name}\n  {each.kind}, {each.driver}")
        for name in _LIMITS:
            print(f"  {name:<32}{each.limits[name]}")
        for name in (*capabilities.OPTIONAL_FEATURES, "pushDescriptor"):
            print(f"  {name:<32}{'yes' if each.features[name] else 'no'}")


def _setup(_: argparse.Namespace) -> None:
    print(f"Installing the software driver in {software.prefix()}", flush=True)
    software.install()
    # A new process, since a loader reads its drivers once.
    sys.exit(subprocess.run([sys.executable, "-m", "vkarray", "info"], check=False).returncode)


def _cache(options: argparse.Namespace) -> None:
    entries = diskcache.entries()
    summary = f"{len(entries)} files, {sum(e.stat().st_size for e in entries) / 1e6:.1f} MB"
    if options.clear:
        for entry in entries:
            os.unlink(entry.path)
    print(f"{settings.cache_dir()}: {'removed ' if options.clear else ''}{summary}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m vkarray")
    commands = parser.add_subparsers(required=True, metavar="command")
    info = commands.add_parser("info", help="print the devices, their limits and the compiler")
    info.set_defaults(run=_info)
    setup = commands.add_parser("setup", help="install the software driver for this user")
    setup.set_defaults(run=_setup)
    cache = commands.add_parser("cache", help="print the shader cache's place and size")
    cache.add_argument("--clear", action="store_true", help="empty it")
    cache.set_defaults(run=_cache)
    options = parser.parse_args()
    try:
        options.run(options)
    except (vkarray.VulkanError, ValueError, OSError) as error:
        sys.exit(f"vkarray: {error}")


if __name__ == "__main__":
    main()
