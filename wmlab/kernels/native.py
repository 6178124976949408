"""Small functions over float32 arrays, which LLVM compiles in milliseconds and kernels call by their address."""

import threading
from functools import cache
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from wmlab.kernels.jit import FEATURES

_INDEX = ir.IntType(64)
_compiler_lock = threading.Lock()


def compiled_address(function: ir.Function) -> int:
    """Compile the module that holds an LLVM function, and return the function's address."""
    with _compiler_lock:
        return _compiled(str(function.module)).get_function_address(function.name)


@intrinsic
def call(_: Any, address: Any, rows: Any, arrays: Any) -> Any:
    """Call a compiled function `f(rows, *arrays)` from a kernel. `arrays` is a tuple, in the order of its names."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        function_address, row_count, array_tuple = values
        types_and_arrays = zip(signature.args[2], cgutils.unpack_tuple(builder, array_tuple), strict=True)
        pointers = [context.make_array(kind)(context, builder, array).data for kind, array in types_and_arrays]
        function_type = ir.FunctionType(ir.VoidType(), [_INDEX, *(pointer.type for pointer in pointers)])
        builder.call(builder.inttoptr(function_address, function_type.as_pointer()), [row_count, *pointers])

    return numba.void(numba.int64, numba.int64, arrays), generate


@cache
def _compiled(source: str) -> Any:
    """Compile LLVM source for this processor, and return the execution engine that owns the machine code.

    The cache also keeps that engine alive, and with it every address that was handed out.
    """
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(), features=FEATURES.flatten(), opt=3, jit=True
    )
    module = binding.parse_assembly(source)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)

    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = False
    options.loop_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)

    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
