"""How the arithmetic is compiled and run, so that every process gets the same bits."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    njit: Any = partial(numba.njit, error_model="numpy", **options)
    try:
        return njit(function, cache=True)
    except RuntimeError:  # No folder is writable, as in a read-only install without a home.
        return njit(function)


def phase(function: Function) -> Function:
    """Called by agents, and inlined into a loop of the same file, the only one Numba watches."""
    return compiled(function, inline="always")


def loop(function: Function) -> Function:
    """For a loop that allocates nothing. Counting references to its slices would only slow it."""
    return compiled(function, _nrt=False)


def one_thread() -> AbstractContextManager[Any]:
    """BLAS rounds differently with more threads, and a run must not depend on its process."""
    return _controller().limit(limits=1)


_controller = cache(ThreadpoolController)
