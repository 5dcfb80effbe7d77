"""Pass a tuple of arrays between helpers as one pointer.

Numba passes each field of each array as an argument of its own. For the sampler that is 300 at every call, which
takes longer to compile than all its arithmetic.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)


def make_reference[Fields](fields: Fields) -> Fields:
    """Refer to the named tuple `fields` in a lean kernel. The reference has its attributes, but no items."""
    return fields


class _ReferenceType(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[str]]:
        return "Reference", (f"{self.target.instance_class.__name__}{self.target._code}",)


@register_model(_ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _ReferenceType) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@type_callable(make_reference)
def _type_reference(_: Any) -> Any:
    return lambda fields: _ReferenceType(fields)


@lower_builtin(make_reference, types.BaseNamedTuple)
def _lower_reference(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
    return cgutils.alloca_once_value(builder, values[0])


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, reference: _ReferenceType, name: str) -> types.Type:  # type: ignore[override]
        field = reference.target[reference.target.fields.index(name)]
        return _ReferenceType(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(_ReferenceType)
def _lower_field(_: Any, builder: Any, reference: _ReferenceType, pointer: ir.Value, name: str) -> ir.Value:
    index = reference.target.fields.index(name)
    field_pointer = cgutils.gep_inbounds(builder, pointer, 0, index)
    return (
        field_pointer
        if isinstance(reference.target[index], types.BaseNamedTuple)
        else builder.load(field_pointer)
    )
