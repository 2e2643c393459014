"""SciPy's most used modules, computed on the device."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from vkarray.scipy import fft as fft
    from vkarray.scipy import linalg as linalg
    from vkarray.scipy import ndimage as ndimage
    from vkarray.scipy import signal as signal
    from vkarray.scipy import sparse as sparse
    from vkarray.scipy import spatial as spatial
    from vkarray.scipy import special as special
else:  # which would let any name pass a type checker
    from vkarray._scipy.modules import module_getattr as _module_getattr

    __all__ = ["fft", "linalg", "ndimage", "signal", "sparse", "spatial", "special"]
    __getattr__ = _module_getattr(__name__, submodules=__all__)
