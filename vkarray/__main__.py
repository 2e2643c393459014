"""`python -m vkarray`: run a script, inspect the devices, install a driver or clear the cache."""

import argparse
import contextlib
import errno
import os
import subprocess
import sys
import tempfile

import vkarray
from vkarray._core import settings
from vkarray._runtime import capabilities, compiler, device, diskcache, software
from vkarray._runtime.remedies import remedy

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
    """Report on every component, even if an earlier one is missing."""
    print(f"vkarray {vkarray.__version__}")
    problems = []
    for describe in (_describe_compiler, _describe_cache, _describe_devices):
        try:
            describe()
        except (vkarray.VulkanError, ValueError) as error:
            problems.append(f"vkarray: {error}")
    if problems:
        sys.stdout.flush()
        sys.exit("\n".join(problems))


def _describe_compiler() -> None:
    glsl_compiler = compiler.find()
    glsl_compiler.run("#version 460\nvoid main() {}")
    print(f"compiler: {glsl_compiler.name}")


def _describe_cache() -> None:
    try:
        folder = settings.cache_dir()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        print(f"cache: cannot be written ({error}); VKARRAY_CACHE_DIR chooses another folder")
    else:
        print(f"cache: {folder}")


def _describe_devices() -> None:
    for each in device.devices():
        mark = " (default)" if each is device.default_device() else ""
        print(f"\ndevice {each.index}{mark}: {each.name}\n  {each.kind}, {each.driver}")
        for name in _LIMITS:
            print(f"  {name:<32}{each.limits[name]}")
        for name in (*capabilities.OPTIONAL_FEATURES, "pushDescriptor"):
            print(f"  {name:<32}{'yes' if each.features[name] else 'no'}")
    if reasons := device.skipped_devices_reason():
        print(f"\nnot usable: {reasons} {remedy('device')}")


def _check(options: argparse.Namespace) -> None:
    from vkarray._api.check.runner import check  # the other commands need no operators

    if not check(options.families):
        sys.exit(1)


def _setup(_: argparse.Namespace) -> None:
    print(f"Installing in {software.prefix()}", flush=True)
    software.install()
    # Use a new process, because the loader scans for drivers only once.
    sys.exit(subprocess.run([sys.executable, "-m", "vkarray", "info"], check=False).returncode)


def _cache(options: argparse.Namespace) -> None:
    sizes = []
    for entry in diskcache.entries():
        with contextlib.suppress(FileNotFoundError):  # another process may have removed it
            sizes.append(entry.stat(follow_symlinks=False).st_size)
            if options.clear:
                os.unlink(entry.path)
    summary = f"{len(sizes)} files, {sum(sizes) / 1e6:.1f} MB"
    print(f"{settings.cache_dir()}: {'removed ' if options.clear else ''}{summary}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m vkarray")
    commands = parser.add_subparsers(required=True, metavar="command")
    run = commands.add_parser("run", help="run a NumPy, SciPy or CuPy script on the device")
    run.add_argument("--report", action="store_true", help="then print where its time went")
    run.add_argument("script", nargs=argparse.REMAINDER, help="the script, and its arguments")
    info = commands.add_parser("info", help="print the devices, their limits and the compiler")
    info.set_defaults(run=_info)
    check = commands.add_parser("check", help="compare every kernel family with NumPy")
    check.add_argument("families", nargs="*", metavar="FAMILY", help="check only these")
    check.set_defaults(run=_check)
    setup = commands.add_parser(
        "setup", help="install a driver and a shader compiler for this user"
    )
    setup.set_defaults(run=_setup)
    cache = commands.add_parser("cache", help="print the shader cache's place and size")
    cache.add_argument("--clear", action="store_true", help="empty it")
    cache.set_defaults(run=_cache)
    options = parser.parse_args()
    if "script" in options:  # outside the `try`, since its errors are its own
        from vkarray._runner import script

        argv = options.script[options.script[:1] == ["--"] :] or run.error("give a script to run")
        script.run(argv, report=options.report)
        return
    try:
        options.run(options)
        sys.stdout.flush()
    except OSError as error:
        broken_pipe = errno.EINVAL if os.name == "nt" else errno.EPIPE
        if error.errno != broken_pipe or error.filename:
            sys.exit(f"vkarray: {error}")
        # Send stdout to the null device, because Python flushes it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (vkarray.VulkanError, ValueError) as error:
        sys.exit(f"vkarray: {error}")


if __name__ == "__main__":
    main()
