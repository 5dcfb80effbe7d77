"""The one JIT wrapper: kernels compile on first use, release the GIL and are cached on disk."""

import functools
import hashlib
import inspect
import itertools
import logging
import os
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core import compiler, event
from numba.core.registry import cpu_target

Array = np.ndarray
Out = Annotated[np.ndarray, "written by the kernel"]

type _Options = dict[str, Any]

# `no_cfunc_wrapper`, `no_cpython_wrapper`, `_nrt` and the internals in the compiler classes are not part of
# Numba's public interface. tests/kernels/test_jit.py checks the effect of each.
_OPTIONS: _Options = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered and fused, which vectorising needs. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    # No kernel is passed as a value, and omitting the wrapper saves compile time.
    "no_cfunc_wrapper": True,
}
_LEAN_OPTIONS: _Options = _OPTIONS | {"_nrt": False}
_HELPER_OPTIONS: _Options = _LEAN_OPTIONS | {"no_cpython_wrapper": True}
_SCALAR_TYPES = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_CACHED_NOTICE = "Compiling kernels for this machine; each is compiled once, when it is first needed."
_UNCACHED_NOTICE = (
    "Compiling kernels, with nowhere to keep them. Set NUMBA_CACHE_DIR to a directory that you can write to."
)
_compile_lock = threading.Lock()
on_first_compile: list[Callable[[], None]] = []  # called if there is a cache, and a kernel is not in it
if hasattr(os, "register_at_fork"):  # a child forked during compilation would inherit locks that nobody holds
    os.register_at_fork(
        before=_compile_lock.acquire,
        after_in_parent=_compile_lock.release,
        after_in_child=_compile_lock.release,
    )


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper that only kernels call, and inline it.

    Args:
        function: It may neither allocate nor return an array.

    Returns:
        The helper, callable from kernels only.
    """
    return cast(Function, numba.njit(function, forceinline=True, **_HELPER_OPTIONS))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper that is too large to `inline`.

    Args:
        function: It may neither allocate nor return an array.

    Returns:
        The helper, callable from kernels only.
    """
    return cast(
        Function, numba.njit(function, forceinline=False, pipeline_class=_LinkOnlyCompiler, **_HELPER_OPTIONS)
    )


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a `kernel` that needs no reference counting. With tuples of arrays, that is most of the code to compile.

    Args:
        function: It may not allocate an array.

    Returns:
        The kernel.
    """
    return kernel(function, _LEAN_OPTIONS)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a `lean_kernel` whose long loops use `kernels.vectors`, so that LLVM need not vectorise or unroll any.

    Args:
        function: It may not allocate an array.

    Returns:
        The kernel.
    """
    return kernel(function, _LEAN_OPTIONS | {"pipeline_class": _VectorCompiler})


def kernel[Function: Callable[..., Any]](function: Function, options: _Options = _OPTIONS) -> Function:
    """Mark a function that Python calls, with positional arguments and C-contiguous arrays.

    Arrays are read-only inside it, except those annotated `Out`. It is compiled once for each choice of dtypes,
    whether the arguments are writeable or not. Arrays that belong together come as a `NamedTuple`. Those may be
    written to, so a read-only one in a tuple does cause another compilation.

    Args:
        function: The function, with every parameter annotated.
        options: Numba's options.

    Returns:
        The kernel, which compiles on its first call.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    by_type_key: dict[tuple, Callable[..., Any]] = {}
    by_signature: dict[tuple, Callable[..., Any]] = {}
    first_dispatcher: Callable[..., Any] | None = None
    annotations = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    is_array = [annotation not in _SCALAR_TYPES for annotation in annotations]

    @functools.wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        nonlocal first_dispatcher
        # Most kernels have one signature, and Numba checks the dtypes faster than they can be looked up.
        if first_dispatcher and len(by_signature) == 1:
            try:
                return first_dispatcher(*arguments)
            except TypeError:
                pass
        key = tuple(map(_get_type_key, itertools.compress(arguments, is_array)))
        dispatcher = by_type_key.get(key)
        if dispatcher is None:
            with _compile_lock:
                signature = tuple(map(_get_numba_type, annotations, arguments, strict=True))
                dispatcher = by_signature.get(signature) or _compile_kernel(function, signature, options)
                by_type_key[key] = by_signature[signature] = dispatcher
                first_dispatcher = first_dispatcher or dispatcher
        return dispatcher(*arguments)

    return cast(Function, call_kernel)


def _get_type_key(value: Any) -> Any:
    """Return a key that determines the Numba type of `value`, which takes 100 times as long to compute."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.writeable, value.flags.c_contiguous
    return (type(value), *map(_get_type_key, value)) if isinstance(value, tuple) else type(value)


def _get_numba_type(annotation: Any, value: Any) -> numba.types.Type:
    if isinstance(value, tuple):
        return numba.typeof(value)
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=annotation is not Out)


class _LinkOnlyCompiler(compiler.Compiler):
    """Stops at a subroutine's LLVM IR, which each kernel that calls it optimises and turns into machine code.

    Numba would do both for the helper alone, and again at each level of callers: a third of all the time to compile.
    An `inline` helper is optimised alone too, since some of their loops vectorise only then.
    """

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        finalise = library._finalize_final_module

        def finalise_without_code() -> None:
            library._finalized = True
            library._get_module_for_linking()  # caches a copy that keeps the definitions
            for defined in library._final_module.functions:
                if not defined.is_declaration:
                    defined.linkage = "available_externally"
            finalise()

        _skip_function_passes(library)
        library._optimize_final_module = lambda: None
        library._finalize_final_module = finalise_without_code
        self.state.library = library
        return super().compile_extra(function)


class _SelfContainedCompiler(compiler.Compiler):
    """Gives a kernel private copies of its helpers, which Numba links as weak symbols.

    A process that has just compiled them could otherwise call its own copies, and round unlike every later process.
    """

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library.enable_object_caching()
        optimise = self.choose_optimiser(library)

        def internalise_and_optimise() -> None:
            for linked in library._final_module.functions:
                if "fastcov" in linked.name and linked.linkage.name == "linkonce_odr":
                    linked.linkage = "internal"
            optimise()

        library._optimize_final_module = internalise_and_optimise
        self.state.library = library
        return super().compile_extra(function)

    def choose_optimiser(self, library: Any) -> Callable[[], None]:
        return library._optimize_final_module


class _VectorCompiler(_SelfContainedCompiler):
    """Runs LLVM's pipeline once, where Numba would run it twice and each function's own before that."""

    def choose_optimiser(self, library: Any) -> Callable[[], None]:
        _skip_function_passes(library)
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
        builder = binding.create_pass_builder(library.codegen._tm, tuning)
        return lambda: builder.getModulePassManager().run(library._final_module, builder)


def _skip_function_passes(library: Any) -> None:
    library._optimize_functions = lambda module: setattr(module, "data_layout", library.codegen._data_layout)


def _compile_kernel(
    function: Any, signature: tuple[numba.types.Type, ...], options: _Options
) -> Callable[..., Any]:
    # Numba's cache is keyed by name. It misses changes to callees and options. It also numbers the entries of a
    # name in an index that it does not lock, so racing processes can exchange their code. With the signature and the
    # CPU in the name there is only one entry, and every process that writes it writes equivalent code.
    renamed = types.FunctionType(function.__code__, function.__globals__)
    target = (signature, numba.__version__, cpu_target.target_context.codegen().magic_tuple())
    digest = hashlib.sha256(_read_kernel_sources() + str(target).encode()).hexdigest()
    renamed.__qualname__ = f"{function.__qualname__}_{digest[:12]}"
    options = {"pipeline_class": _SelfContainedCompiler} | options
    try:
        dispatcher = numba.njit(renamed, cache=True, **options)
        notice = _CACHED_NOTICE
    except RuntimeError:  # no directory is writable
        dispatcher = numba.njit(renamed, **options)
        notice = _UNCACHED_NOTICE
    with event.install_listener("numba:compile", _CompileListener(notice)):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@functools.cache
def _read_kernel_sources() -> bytes:
    directory = Path(__file__).parent
    paths = [*directory.glob("*.py"), *directory.parent.rglob("*_numba_fns.py")]
    return b"".join(path.read_bytes() for path in sorted(paths))


class _CompileListener(event.Listener):
    def __init__(self, notice: str) -> None:
        self._notice = notice

    def on_start(self, _: event.Event) -> None:
        _announce_compilation(self._notice)

    def on_end(self, _: event.Event) -> None:
        pass


@functools.cache
def _announce_compilation(notice: str) -> None:
    logging.getLogger("fastcov").info(notice)
    if notice == _CACHED_NOTICE:
        for callback in on_first_compile:
            callback()
