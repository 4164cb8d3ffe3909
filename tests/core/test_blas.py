import os
import subprocess
import sys

SCRIPT = """
import numpy, threadpoolctl
from corestack_cli.core.blas import one_blas_thread

with one_blas_thread():
    pass
import scipy.linalg
with one_blas_thread():
    print({library["num_threads"] for library in threadpoolctl.threadpool_info()})
"""


def test_a_library_that_is_imported_later_is_held_to_one_thread_too():
    two_threads = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=two_threads, encoding="utf-8")
    assert printed.strip() == "{1}"
