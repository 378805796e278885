"""Lets one compiled function call another's machine code.

Left to itself, numba copies each callee into each caller and optimises it again there. Along the solvers'
chains of calls, that would take a third of the time spent on compiling.
"""

from typing import Any

from llvmlite.binding import add_symbol
from numba.core import cgutils, types
from numba.core.typing.templates import make_concrete_template
from numba.extending import lower_builtin


def export(dispatcher: Any, symbol: str) -> Any:
    """Make a function's machine code known by that symbol, and return the type through which to call it.

    Callers are cached with the symbol in them, so it must be exported before any of them is loaded.
    """
    [compiled] = dispatcher.overloads.values()
    add_symbol(symbol, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
    result_type = compiled.signature.return_type
    argument_types = compiled.signature.args

    @lower_builtin(symbol, *argument_types)
    def call(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        convention = context.call_conv
        function_type = convention.get_function_type(result_type, argument_types)
        callee = cgutils.get_or_insert_function(builder.module, function_type, symbol)
        status, result = convention.call_function(builder, callee, result_type, argument_types, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.Function(make_concrete_template(symbol, symbol, [result_type(*argument_types)]))
