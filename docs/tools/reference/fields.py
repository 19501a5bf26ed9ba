"""Tables of the fields of Pydantic models, from their JSON schemas.

Names, types, limits and defaults come from the code. A field's meaning is its line in meanings.toml, or else its
description or the comment beside it.
"""

import inspect
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from reference.markdown import limits, link

Schema = dict[str, Any]

MEANINGS = tomllib.loads((Path(__file__).parents[1] / "meanings.toml").read_text())
TYPE_NAMES = {"string": "text", "date-time": "time", "boolean": "true or false", "ipvanyaddress": "IP address"}


def models(base: type[BaseModel] = BaseModel) -> Iterator[type[BaseModel]]:
    """Yield every model of Marigraph that has been imported."""
    for model in base.__subclasses__():
        if model.__module__.startswith("marigraph"):
            yield model
        yield from models(model)


def meaning(model: type[BaseModel], field: str) -> str:
    """Return what a field means, or nothing if that is written nowhere."""
    owners = [each for each in model.__mro__ if field in getattr(each, "model_fields", {})]
    for owner in owners:
        written = MEANINGS.get(owner.__name__, {})
        if unknown := written.keys() - owner.model_fields.keys():
            raise SystemExit(f"meanings.toml: {owner.__name__} has no field {unknown.pop()}; remove its line.")
        if field in written:
            return written[field]
    if description := model.model_fields[field].description:
        return description
    for owner in owners:
        if comment := re.search(rf"(?m)^    {field}:.*  # (.+)$", inspect.getsource(owner)):
            return comment[1][0].upper() + comment[1][1:]
    return ""


def referenced_names(schema: Any) -> list[str]:
    """Return the names of the definitions that a schema refers to."""
    return re.findall(r'"\$ref": "[^"]*/([^"/]+)"', json.dumps(schema))


def title(name: str) -> str:
    """Return the heading for a model."""
    return name.removesuffix("Schema")


def describe_type(schema: Schema, definitions: Schema, *, with_limits: bool = False) -> str:
    """Describe a schema in a few words. Whether it may be null is left out."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if "properties" in definitions[name]:
            return link(title(name), title(name))
        return describe_type(definitions[name], definitions)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        types = [describe_type(each, definitions, with_limits=with_limits) for each in choices]
        return " or ".join(each for each in types if each != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return "list of " + describe_type(schema.get("items") or schema.get("prefixItems", [{}])[0], definitions)
    if isinstance(values := schema.get("additionalProperties"), dict):
        return "map to " + describe_type(values, definitions)
    name = schema.get("format") or schema.get("type", "anything")
    lowest = schema.get("minimum", schema.get("exclusiveMinimum"))
    highest = schema.get("maximum", schema.get("exclusiveMaximum"))
    extent = limits(lowest, highest) if with_limits else ""
    if "exclusiveMinimum" in schema:
        extent = extent.replace("from", "over")
    return TYPE_NAMES.get(name, name) + (f", {extent}" if extent else "")


def describe_default(schema: Schema, is_required: bool) -> str:
    """Return a default as it is written in JSON or TOML."""
    if is_required:
        return "required"
    if schema.get("default") in (None, ""):
        return ""
    return f"`{json.dumps(schema['default'])}`"
