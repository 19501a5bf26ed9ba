"""The pages for the two configurations, the MQTT messages and the HTTP routes."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from marigraph.service import messages as host_messages
from marigraph.service.settings import Settings
from marigraph.web import routes
from marigraph_core.protocol import commands, messages, topics
from marigraph_gauge.config import GaugeConfig
from reference.fields import Schema, describe_default, describe_type, meaning, models, referenced_names, title
from reference.markdown import link, table

MESSAGES = {
    topics.topic("STATION", topics.LEVEL): messages.Level,
    topics.topic("STATION", topics.ALERT): messages.Alert,
    topics.topic("STATION", topics.STATUS): messages.Status,
    topics.topic("STATION", topics.PHOTO): messages.Photo,
    topics.topic("STATION", topics.THRESHOLD): host_messages.ThresholdStates,
    topics.topic("STATION", topics.LOG): messages.Batch,
    topics.topic("STATION", topics.REQUEST): messages.ResendRequest,
    topics.topic("STATION", topics.ANSWER, "HOST"): messages.Batch,
    topics.topic("STATION", topics.TIME_REQUEST): messages.TimeRequest,
    topics.topic("STATION", topics.TIME_ANSWER): messages.TimeAnswer,
    topics.topic("STATION", topics.COMMAND): commands.SignedCommand,
    topics.topic("STATION", topics.COMMAND_RESULT): commands.CommandResult,
    host_messages.host_topic("HOST", host_messages.ALARMS_TOPIC): host_messages.AlarmList,
    host_messages.host_topic("HOST", host_messages.HEARTBEAT_TOPIC): host_messages.Heartbeat,
}


def gauge_settings_page() -> Iterator[str]:
    """Describe gauge.toml."""
    yield "# gauge.toml"
    yield "[Configuring a gauge](../configuration.md) says how to write the file, and when a change takes effect."
    yield from _settings_tables(GaugeConfig, "")


def host_settings_page() -> Iterator[str]:
    """Describe host.toml."""
    yield "# host.toml"
    yield "[Configuring the host](../host-configuration.md) says how to write the file, and how to reload it."
    yield from _settings_tables(Settings, "")


def mqtt_page() -> Iterator[str]:
    """Describe each message that has a model."""
    yield "# MQTT messages"
    yield "[MQTT](../mqtt.md) says when each is sent, and describes `forecast`. A value that is not known is `null`."
    yield table(["Topic", "Message"], [(f"`{name}`", link(*[each.__name__] * 2)) for name, each in MESSAGES.items()])
    roots = [*MESSAGES.values(), commands.Command]
    _, schema = models_json_schema([(model, "validation") for model in roots])
    yield from _objects([model.__name__ for model in roots], schema["$defs"], "##")


def http_page() -> Iterator[str]:
    """Describe each route, from the OpenAPI schema."""
    app = FastAPI()
    for module in pkgutil.iter_modules(routes.__path__):
        app.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
    schema = app.openapi()
    definitions = schema["components"]["schemas"]
    yield "# HTTP routes"
    yield "[The HTTP API](../api.md) has examples, errors and limits. A value that is not known is `null`."
    yield "## Routes"
    used = []
    for path, operations in sorted(schema["paths"].items()):
        for method, operation in operations.items():
            yield f"### `{method.upper()} {path}`"
            yield operation["description"]
            query = [each for each in operation.get("parameters", []) if each["in"] == "query"]
            yield table(["Parameter", "Type", "Default", "Meaning"], [_parameter(each, definitions) for each in query])
            for label, part in (("Body", operation.get("requestBody", {})), ("Answer", operation["responses"]["200"])):
                if body := part.get("content", {}).get("application/json", {}).get("schema"):
                    used += referenced_names(body)
                    yield f"{label}: {describe_type(body, definitions)}."
    yield "## Objects"
    yield from _objects(used, definitions, "###")


def _parameter(parameter: Schema, definitions: Schema) -> list[str]:
    return [
        f"`{parameter['name']}`",
        describe_type(parameter["schema"], definitions, with_limits=True),
        describe_default(parameter["schema"], parameter["required"]),
        parameter.get("description", ""),
    ]


def _model_named(name: str) -> type[BaseModel]:
    [model] = {each for each in models() if each.__name__ == name}
    return model


def _settings_tables(model: type[BaseModel], path: str) -> Iterator[str]:
    """Describe one TOML table, and then those inside it."""
    schema = model.model_json_schema()
    rows = []
    inner_tables = []
    for key, field in schema["properties"].items():
        text = meaning(model, key)
        if not text:
            raise SystemExit(f"Say what {key} means, under [{model.__name__}] in docs/tools/meanings.toml.")
        if names := referenced_names(field):
            is_named = field.get("type") == "object"
            inner_tables.append((path + key + (".NAME" if is_named else ""), text, _model_named(names[0])))
        else:
            default = describe_default(field, key in schema.get("required", []))
            rows.append([f"`{key}`", describe_type(field, {}, with_limits=True), default, text])
    yield table(["Key", "Type", "Default", "Meaning"], rows)
    for inner_path, text, inner_model in inner_tables:
        yield f"## `[{inner_path}]`"
        yield text
        yield from _settings_tables(inner_model, inner_path + ".")


def _objects(first_names: Iterable[str], definitions: Schema, heading: str) -> Iterator[str]:
    """Describe these objects, and every object that they hold."""
    names = list(dict.fromkeys(first_names))
    for name in names:  # The list grows as it is read.
        definition = definitions[name]
        if "properties" not in definition:
            continue
        names += [each for each in dict.fromkeys(referenced_names(definition)) if each not in names]
        model = _model_named(name)
        yield f"{heading} {title(name)}"
        yield definition.get("description", "")
        fields = definition["properties"].items()
        rows = [(f"`{key}`", describe_type(field, definitions), meaning(model, key)) for key, field in fields]
        yield table(["Field", "Type", "Meaning"], rows)
