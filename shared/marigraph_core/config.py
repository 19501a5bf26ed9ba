"""Reading a TOML configuration, with each mistake told in one sentence."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from marigraph_core.errors import InputError
from marigraph_core.names import NAME_PATTERN

MAX_BYTES = 4_000_000  # room for thousands of stations


class Section(BaseModel):
    """A table of a configuration file. Unknown keys are errors, so that a typing slip cannot pass."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_boolean_as_number(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        value = validate(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("Input should be a number")
        return value


def _relative_to_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "") / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(_relative_to_config)]  # relative to the configuration's own folder
S = TypeVar("S", bound=Section)


def load(path: Path, model: type[S]) -> S:
    """Read a TOML file as `model`. Paths in it are relative to its folder.

    Raises:
        InputError: The file has a mistake. The message names the setting and the cure.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large to be a configuration: name the .toml file.")
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return validate(values, model, str(path), path.absolute().parent)


def validate(values: dict[str, Any], model: type[S], where: str, folder: Path | None = None) -> S:
    """Check nested tables of values against `model`.

    Args:
        values: The tables.
        model: The class of the outermost table.
        where: What the error's message starts with, such as the file's name.
        folder: What relative paths start from.

    Raises:
        InputError: A value is wrong.
    """
    try:
        return model.model_validate(values, context=folder)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise InputError(f"{where}: {_explain(model, first['type'], first['loc'], first['msg'])}.") from None


def read_secret(path: Path | None, setting: str) -> str | None:
    """Read a password or token. Each has a file of its own, so that a configuration can be shown to others.

    Raises:
        InputError: The file cannot be read. The message starts with `setting`.
    """
    try:
        return path.read_text("utf-8-sig").strip("\r\n") if path else None
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{setting}: cannot read {path}; check that it is a text file this user may read.") from None


def _explain(model: type[Section], kind: str, place: tuple[int | str, ...], message: str) -> str:
    setting = ".".join(map(str, place))
    if kind == "missing":
        return f"{setting} is missing; add it"
    if kind == "extra_forbidden":
        known = _keys(model, place[:-1])
        near = difflib.get_close_matches(str(place[-1]).lower(), known, 1)
        cure = f"perhaps you meant {near[0]}" if near else f"remove it, or use one of {', '.join(known)}"
        return f"{setting} is not a setting; {cure}"
    if kind in ("model_type", "dict_type"):
        return f"{setting} should be a table, written [{setting}]"
    if kind == "string_pattern_mismatch" and NAME_PATTERN in message:
        return f"{setting}: use up to 64 letters, digits, dots, dashes and underscores, with no spaces"
    message = message.removeprefix("Value error, ").rstrip(".")
    subject, _, rest = message.partition(" ")
    if subject in ("Input", "String", "Value", "List"):
        return f"{setting} {rest}"
    return f"{setting}: {message}" if setting else message


def _keys(model: Any, place: tuple[int | str, ...]) -> list[str]:
    """The keys of the table at `place`. Parts that are not fields are list positions or names of tables."""
    for part in place:
        if part in model.model_fields:
            model = _section_in(model.model_fields[part].annotation) or model
    return list(model.model_fields)


def _section_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
