"""Makes a capability from a function. The type hints give its declaration, and a call's params give its arguments."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from .._errors import RefusedError
from .._values import encode
from .incoming import IncomingCall


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # The SDK sends a Decimal as an exact number, where pydantic would send a string.
        return {"type": "number" if self.mode == "serialization" else ["number", "string"]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Handler:
    def __init__(self, function: Callable[..., object], form: dict[str, Any]) -> None:
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.name: str = form.get("tool_id") or form.get("name") or function.__name__
        self.check: Callable[..., Any] | None = form.get("check")
        signature = inspect.signature(function, eval_str=True)
        self._call_names = [name for name, one in signature.parameters.items() if one.annotation is IncomingCall]
        params = [one for name, one in signature.parameters.items() if name not in self._call_names]
        description = form.get("description") or inspect.getdoc(function)
        for wrong, advice in (
            (not description, "needs a docstring or a description, by which callers find it"),
            ("endpoint" in form, "has a handler, and so takes no endpoint"),
            ("check" in form and not callable(self.check), "has a handler, so its check must be a function"),
            (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function), "must return, not yield"),
            (
                any(one.kind in (one.POSITIONAL_ONLY, one.VAR_POSITIONAL) for one in signature.parameters.values()),
                "must take every parameter by name",
            ),
        ):
            if wrong:
                raise RefusedError("invalid_declaration", f"{self.name} {advice}")

        # A handler that takes the call alone reads the params, or the intent, by itself.
        self._input = _arguments_adapter(params) if params or not self._call_names else None
        returns = signature.return_annotation
        self._output: TypeAdapter[Any] = TypeAdapter(Any if returns is signature.empty else returns)
        self.declaration = {"name": self.name, **form, "description": description}
        if self.check:
            self.declaration["check"] = True
        if self._input and "input_schema" not in form:
            # Reach delivers unlisted params only when the schema says so, and pydantic does not say so for **kwargs.
            schema = self._input.json_schema(schema_generator=_Schemas)
            self.declaration["input_schema"] = {"additionalProperties": True, **schema}
        if "output_schema" not in form:
            output_schema = self._output.json_schema(mode="serialization", schema_generator=_Schemas)
            self.declaration |= {"output_schema": output_schema} if output_schema else {}
        self.declaration.setdefault("accepts_intent", "input_schema" not in self.declaration)

    def arguments(self, call: IncomingCall) -> dict[str, Any]:
        typed = self._input.validate_python(call.params) if self._input else {}
        return typed | dict.fromkeys(self._call_names, call)

    def content_json(self, returned: object) -> str:
        return encode(self._output.dump_python(self._output.validate_python(returned), by_alias=True))


def _arguments_adapter(params: list[Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Pydantic validates arguments by calling their function, so it gets a stand-in that only hands them back."""

    def collect(**arguments: object) -> dict[str, object]:
        return arguments

    by_name = [one if one.kind is one.VAR_KEYWORD else one.replace(kind=one.KEYWORD_ONLY) for one in params]
    collect.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    collect.__annotations__ = {one.name: one.annotation for one in params if one.annotation is not one.empty}
    return TypeAdapter(collect)  # type: ignore[arg-type]


def describe(error: BaseException) -> str:
    """An error as text. Pydantic's own text is not used, because it quotes the input, which may be a secret."""
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}".lstrip(": ") for one in error.errors())
    return str(error) or type(error).__name__
