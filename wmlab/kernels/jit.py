"""Decorators that compile with Numba, and a cache of compiled code that notices an edit to any kernel file."""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from llvmlite import binding

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_library: dict[str, Any] = {}  # This keeps the machine code of each `library_routine` alive.


def _processor_features() -> Any:
    """Return the processor's features, or none where LLVM cannot list them, as on Apple's processors."""
    try:
        return binding.get_host_cpu_features()
    except RuntimeError:
        return binding.FeatureMap()


def _lane_count(features: Any) -> int:
    """Return the number of float32 values in a vector: as many as a register holds, unless WMLAB_LANES is set.

    LLVM maps any width onto the registers that there are, so WMLAB_LANES lets every width be tested on any machine.
    """
    if requested := os.environ.get("WMLAB_LANES"):
        return int(requested)
    if features.get("avx512f"):
        return 16
    return 8 if features.get("avx") else 4


FEATURES = _processor_features()
LANES = _lane_count(FEATURES)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache its code on disk.

    The kernel releases the GIL. It counts no references, and so cannot allocate arrays.
    """
    with _caching_in_our_folder():
        return numba.njit(cache=True, _nrt=False, **_OPTIONS)(function)


def library_routine(signature: Any) -> Callable[[Function], Function]:
    """Return a decorator that compiles a large function of numbers at once, and lets kernels call it by its name.

    Numba compiles a `subroutine` anew inside every function that leads to it. This is compiled and cached only once.
    """

    def compile_and_name(function: Function) -> Function:
        name = f"{function.__module__}.{function.__name__}"
        with _caching_in_our_folder():
            _library[name] = numba.cfunc(signature, cache=True, error_model="numpy")(function)
        binding.add_symbol(name, _library[name].address)
        return numba.types.ExternalFunction(name, signature)

    return compile_and_name


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Function) -> Function:
    """Let kernels inline a function. Called from Python, it stays plain Python."""
    return numba.extending.register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)


@contextmanager
def _caching_in_our_folder() -> Iterator[None]:
    """Set the cache folder, which Numba reads at decoration from a global that other libraries share."""
    previous_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder())
    try:
        yield
    finally:
        numba.config.CACHE_DIR = previous_folder


@cache
def _cache_folder() -> Path:
    """Create and return the folder for compiled code.

    If the user's cache cannot be written, the process gets a temporary folder and compiles for itself.
    """
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("wmlab") / "kernels"
    folder = Path(root) / f"{_digest_of_source_and_processor()}-{LANES}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="wmlab-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    _delete_truncated_files(folder)
    return folder


def _digest_of_source_and_processor() -> str:
    """Return a hash of what the compiled code depends on.

    It covers all of wmlab's compiled source, because Numba checks only the file that a kernel is defined in. It covers
    the processor, because a cluster's nodes may differ and yet share a home folder.
    """
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if path.parent == Path(__file__).parent or b"wmlab.kernels.jit" in source or b"import numba" in source:
            digest.update(source)
    digest.update(f"{binding.get_host_cpu_name()} {FEATURES.flatten()}".encode())
    return digest.hexdigest()[:16]


def _delete_truncated_files(folder: Path) -> None:
    """Delete the cache files that a crash or a full disk cut short, as Numba would raise on them in every run."""
    for path in folder.rglob("*.nb[ic]"):
        with suppress(FileNotFoundError):
            if not path.read_bytes().endswith(pickle.STOP):
                path.unlink()
