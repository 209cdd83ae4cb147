"""Strict models, and their errors in words that name the key and the remedy."""

import difflib
import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from osard.errors import UserError, suggest
from osard.names import checked_label, checked_name

OUT_OF_RANGE = ("greater_than", "greater_than_equal", "less_than", "less_than_equal")
Checked = TypeVar("Checked", bound=BaseModel)


def as_validator(check: Callable[[Any], Any]) -> AfterValidator:
    def validate(value: Any) -> Any:
        try:
            return check(value)
        except UserError as error:
            raise ValueError(str(error)) from None

    return AfterValidator(validate)


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    if str(path) == "-":
        return path
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return Path(os.path.abspath((info.context or Path()) / os.path.expanduser(path)))


Place = Annotated[Path, AfterValidator(_from_config_folder)]
Text = Annotated[str, Field(min_length=1, max_length=1000)]
Label = Annotated[str, as_validator(checked_label)]
Name = Annotated[str, as_validator(lambda text: checked_name(text, "name"))]
Threshold = Annotated[float, Field(ge=0, le=1)]


def refuse_unknown_keys(values: Mapping[Any, Any], known: Collection[str]) -> None:
    """A key is named only if it cannot be a piece of a password that YAML has cut in two."""
    for number, key in enumerate(values, 1):
        if key in known:
            continue
        word = re.split(r"[^a-zA-Z_]", key)[0]
        beside_secret = values.keys() & {"password", "url"}
        if word != key and word in known:
            shown, remedy = word, "write a colon and a space after it"
        elif _is_misspelt(key, known) or (word == key and values[key] and not beside_secret):
            shown, remedy = key[:40], suggest(key[:40], known)
        else:
            shown, remedy = f"(key {number})", suggest("", known)
        raise PydanticCustomError(
            "unknown_key", "unknown key; {remedy}", {"key": shown, "remedy": remedy}
        )


def _is_misspelt(key: str, known: Collection[str]) -> bool:
    alike = [name for name in known if abs(len(name) - len(key)) <= 2]
    return bool(difflib.get_close_matches(key.lower(), alike, cutoff=0.75))


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if values is None:
            return {}
        if not isinstance(values, dict):
            return values
        refuse_unknown_keys(values, cls.model_fields)
        # A key with nothing after it is one whose lines were commented out; a bare list is empty.
        return {key: value for key, value in values.items() if value is not None}


def validate(model: type[Checked], values: Any, where: str, context: Any = None) -> Checked:
    try:
        return model.model_validate(values, context=context)
    except ValidationError as failure:
        problems = [_explain(error) for error in failure.errors()[:5]]
        raise UserError(f"{where}: " + f"\n{where}: ".join(problems)) from None


def _explain(error: Any) -> str:
    path = [str(part)[:70] for part in error["loc"] if part != "[key]"]
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    elif error["type"] in ("model_type", "dict_type"):
        message = "should hold keys and values, as in {key: value}"
    elif error["type"] in ("tuple_type", "list_type"):
        message = "should be a list, as in [first, second]"
    elif error["type"] in OUT_OF_RANGE:  # any other value may be a secret in the wrong place
        message += f", not {str(error['input'])[:40]!r}"
    return f"{'.'.join(path)}: {message}" if path else str(message)
