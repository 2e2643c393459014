"""CuPy's classes for kernels in CUDA C. They cannot work on Vulkan, so they say what to use."""

from typing import ClassVar, NoReturn

__all__ = ["ElementwiseKernel", "RawKernel", "RawModule", "ReductionKernel"]


class _CudaKernel:
    _replacement: ClassVar[str]

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise NotImplementedError(
            f"{type(self).__name__}: vkarray runs on Vulkan, and cannot compile CUDA C. Write the "
            f'kernel in GLSL with {self._replacement}. The page "Coming from CuPy, JAX or '
            'PyTorch" (docs/porting.md) shows how'
        )


class ElementwiseKernel(_CudaKernel):
    """Raises `NotImplementedError`. Use `vk.ops.elementwise`."""

    _replacement = "vk.ops.elementwise"


class ReductionKernel(_CudaKernel):
    """Raises `NotImplementedError`. Use `vk.ops.reduction`."""

    _replacement = "vk.ops.reduction"


class RawKernel(_CudaKernel):
    """Raises `NotImplementedError`. Use `vk.ops.shader_kernel`."""

    _replacement = "vk.ops.shader_kernel"


class RawModule(RawKernel):
    """Raises `NotImplementedError`. Use `vk.ops.shader_kernel`."""
