"""One BLAS thread: a sum split between threads changes its last bits with the number of cores."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    limiter: AbstractContextManager[object] = _libraries(len(sys.modules)).limit(limits=1)
    return limiter


@lru_cache(maxsize=1)
def _libraries(_modules_imported: int) -> ThreadpoolController:
    """Finding them takes longer than a small block does, and only an import can bring another."""
    return ThreadpoolController()
