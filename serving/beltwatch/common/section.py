"""The base of every group of settings. Importing it needs no pydantic, so nor does a trainer."""

from inspect import signature
from typing import Any, ClassVar

from beltwatch.common.names import unknown_name


class Section:
    """For a dataclass or a pydantic model. A mistyped key is refused, with the nearest name."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "coerce_numbers_to_str": True}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        fields = dict(handler.resolve_ref_schema(handler(source)))
        name = fields.pop("ref", None)  # a second use of the class finds its schema by this
        return core_schema.no_info_before_validator_function(cls._known_keys, fields, ref=name)

    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        from pydantic_core import InitErrorDetails, ValidationError

        if not isinstance(given, dict):
            return given
        known = signature(cls).parameters
        faults = [
            InitErrorDetails(
                type="value_error",
                loc=(str(key),),
                input=given[key],
                ctx={"error": unknown_name(str(key), known)},
            )
            for key in given
            if key not in known
        ]
        if faults:
            raise ValidationError.from_exception_data(cls.__name__, faults)
        return given
