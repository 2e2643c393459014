"""The exceptions and warnings that vkarray adds to Python's."""


class VulkanError(RuntimeError):
    """The Vulkan loader, a driver, the shader compiler or the validation layer failed.

    It is the base class of `NoDeviceError`, `DeviceLostError` and `vk.ops.CompileError`.

    >>> try:
    ...     print(vk.asarray([1, 2]) * 2)
    ... except vk.VulkanError as error:
    ...     print("cannot use the GPU:", error)
    [2 4]
    """

    __module__ = "vkarray"


class NoDeviceError(VulkanError):
    """No usable Vulkan device was found. The message says what to install.

    The first use of a device raises it, not `import vkarray`. To fall back to NumPy:

    >>> try:
    ...     xp = vk if vk.devices() else np
    ... except vk.NoDeviceError:
    ...     xp = np
    >>> xp.arange(3).tolist()
    [0, 1, 2]
    """

    __module__ = "vkarray"


class DeviceLostError(VulkanError):
    """The device was reset or stopped responding, and its tensors are lost.

    Every later use of that device raises this too, until the process is restarted.

    >>> try:
    ...     print(vk.arange(3).tolist())
    ... except vk.DeviceLostError:
    ...     raise SystemExit("the GPU was reset; restart from the last checkpoint")
    [0, 1, 2]
    """

    __module__ = "vkarray"


class CompileError(VulkanError):
    """GLSL did not compile. For your own GLSL, the message gives the location and the cause.

    >>> try:
    ...     vk.ops.elementwise("example::misspelt", "x", "sine(x)")(vk.ones(2, "float32"))
    ... except vk.ops.CompileError as error:
    ...     print("sine" in str(error))
    True
    """

    __module__ = "vkarray.ops"


class OutOfMemoryError(MemoryError):
    """A tensor exceeds a limit of the device, or the device's free memory.

    Existing tensors are unchanged, so you can free some and try again.

    >>> try:
    ...     vk.empty(1 << 50, "uint8")
    ... except vk.OutOfMemoryError:
    ...     print("too large")
    too large
    """

    __module__ = "vkarray"


class HostFallbackWarning(UserWarning):
    """An operator ran on the host, with NumPy, rather than on the device.

    Each operator warns once. Set `VKARRAY_HOST_FALLBACK` to "allow" to silence the warning, or to
    "error" to raise instead. A warning filter can also check that some code stays on the device:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=vk.HostFallbackWarning):
    ...     print(vk.sort(vk.asarray([3, 1, 2])))
    [1 2 3]
    """

    __module__ = "vkarray"


class TransferWarning(UserWarning):
    """A tensor was copied to the host implicitly, inside `vk.transfer_guard("warn")`.

    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     with vk.transfer_guard("warn"):
    ...         a = np.asarray(vk.ones(3))
    >>> caught[0].category is vk.TransferWarning
    True
    """

    __module__ = "vkarray"


class PrecisionWarning(UserWarning):
    """A device without float64 turned float64 data into float32, or complex128 into complex64.

    It is issued once per process, for arrays, files and pickles. Numbers and lists of numbers take
    the device's default dtype without it. To avoid it, ask for 32 bits. To silence it, filter it:

    >>> vk.asarray(np.linspace(0, 1, 3), dtype="float32").tolist()
    [0.0, 0.5, 1.0]
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=vk.PrecisionWarning):
    ...     print(vk.asarray(np.linspace(0, 1, 3)))
    [0.  0.5 1. ]
    """

    __module__ = "vkarray"


class OperandTypeError(TypeError):
    """An operand is not an array or a number. Binary operators then return `NotImplemented`."""


class ArgumentError(TypeError, ValueError):
    """An argument of the wrong type, for which some of NumPy's functions raise `ValueError`."""
