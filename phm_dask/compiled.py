"""The numba options of every kernel, in one place."""

from collections.abc import Callable
from typing import Any, cast

import numba

# Serial and without the GIL, because Dask supplies the threads. Infinities and NaN keep their
# meaning; the other fast-math flags let sums vectorise.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, and keep the result on disk where some folder is writable.

    The disk cache is keyed by the kernel's own file, so a kernel calls only kernels of that file.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # a read-only install and home
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper into the kernels that call it, so that their loops vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
