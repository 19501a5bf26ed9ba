"""The [influx] table of host.toml."""

from typing import Annotated

from pydantic import Field

from marigraph.service.settings.types import WebAddress
from marigraph_core.config import ConfigPath, Section


class InfluxSettings(Section):
    """Where every record is forwarded to."""

    url: WebAddress
    bucket: Annotated[str, Field(min_length=1)]
    org: Annotated[str, Field(min_length=1)] = "-"
    token_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None
