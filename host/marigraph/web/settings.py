"""The [web] table of host.toml."""

from typing import Annotated

from pydantic import Field

from marigraph_core.config import Section


class Web(Section):
    port: Annotated[int, Field(ge=1, le=65535)] = 8080
