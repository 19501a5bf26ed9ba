"""The page for Python, from the signatures and docstrings of each package's public names."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

PACKAGES = [
    "marigraph",
    "marigraph.formats",
    "marigraph.review",
    "marigraph.tides",
    "marigraph.forecast",
    "marigraph.trends",
    "marigraph.study",
    "marigraph.wetlands",
]
LINE_LENGTH = 100


def page() -> Iterator[str]:
    """Describe each public function and class once, under the first package that has it."""
    yield "<!-- fmt:off -->"  # Ruff would otherwise format the signatures, and the page would then be out of date.
    yield "# Python functions and classes"
    yield "[Python](../python.md) shows how they fit together."
    described = []
    for package in map(importlib.import_module, PACKAGES):
        yield f"## {package.__name__}"
        for name in sorted(package.__all__, key=str.lower):
            value = getattr(package, name)
            if (inspect.isfunction(value) or inspect.isclass(value)) and value not in described:
                described.append(value)
                yield f"### `{name}`"
                yield from _class(value) if inspect.isclass(value) else _function(value, name)


def _parse(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _function(function: Any, name: str) -> Iterator[str]:
    yield _signature(_parse(function), name)
    yield from _docstring(function.__doc__)


def _class(cls: type) -> Iterator[str]:
    body = _parse(cls).body
    fields = [ast.unparse(node).partition(" = field(")[0] for node in body if isinstance(node, ast.AnnAssign)]
    if public_fields := [field for field in fields if not field.startswith("_")]:
        yield "\n".join(["```python", *public_fields, "```"])
    methods = [node for node in body if isinstance(node, ast.FunctionDef)]
    yield from (_signature(node, cls.__name__) for node in methods if node.name == "__init__")
    yield from _docstring(cls.__doc__)
    for node in methods:
        if not node.name.startswith("_"):
            yield f"#### `{cls.__name__}.{node.name}`"
            yield _signature(node, node.name)
            yield from _docstring(ast.get_docstring(node))


def _signature(node: ast.FunctionDef, name: str) -> str:
    """Return the signature as the source spells it, which unlike `inspect.signature` is the same on every Python."""
    result = ast.unparse(node.returns) if node.returns and node.name != "__init__" else ""
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"```python\n{name}: {result}\n```"
    parameters = list(_parameters(node.args))
    arguments = ", ".join(parameters)
    if len(name + arguments + result) > LINE_LENGTH:
        arguments = "".join(f"\n    {line}," for line in parameters) + "\n"
    returns = f" -> {result}" if result else ""
    return f"```python\n{name}({arguments}){returns}\n```"


def _parameters(node: ast.arguments) -> Iterator[str]:
    def spelled(parameter: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(parameter) + (f" = {ast.unparse(default)}" if default else "")

    defaults = [None] * (len(node.args) - len(node.defaults)) + [*node.defaults]
    for parameter, default in zip(node.args, defaults, strict=True):
        if parameter.arg not in ("self", "cls"):
            yield spelled(parameter, default)
    if node.vararg or node.kwonlyargs:
        yield "*" + (ast.unparse(node.vararg) if node.vararg else "")
    yield from map(spelled, node.kwonlyargs, node.kw_defaults)
    if node.kwarg:
        yield f"**{ast.unparse(node.kwarg)}"


def _docstring(docstring: str | None) -> Iterator[str]:
    """Yield a docstring's paragraphs, with each section such as `Args:` as a list."""
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        heading, _, section = paragraph.partition(":\n    ")
        if not (section and heading.isalpha()):
            yield paragraph
        elif heading in ("Args", "Attributes", "Raises"):
            entries = [" ".join(entry.split()).partition(": ") for entry in re.split(r"\n    (?=\S)", section)]
            yield f"{heading.replace('Args', 'Arguments')}:"
            yield "\n".join(f"- `{name}`: {text}" for name, _, text in entries)
        else:
            yield f"{heading}: {' '.join(section.split())}"
