"""The [forecast] table of host.toml."""

from marigraph.service.settings.types import WebAddress
from marigraph_core.config import Section


class ForecastSettings(Section):
    enabled: bool = True
    model: str = "default"
    neighbours: bool = True
    open_meteo: bool = False
    open_meteo_url: WebAddress = "https://api.open-meteo.com/v1/forecast"
