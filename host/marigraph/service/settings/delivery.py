"""The [miniseed] and [bufr] tables of host.toml."""

from importlib.util import find_spec
from typing import Annotated, Self

from pydantic import Field, model_validator

from marigraph.delivery.details import UNKNOWN_CENTRE, UNREGISTERED_NETWORK
from marigraph_core.config import ConfigPath, Section


class FeedSettings(Section):
    """What both tables have."""

    folder: ConfigPath
    include_simulated: bool = False  # A simulated tsunami must not reach a warning centre by accident.


class MiniseedSettings(FeedSettings):
    """The archive in SDS layout."""

    network: Annotated[str, Field(pattern=r"^[A-Z0-9]{1,2}$")] = UNREGISTERED_NETWORK
    every_seconds: Annotated[float, Field(ge=5, le=86_400)] = 30


class BufrSettings(FeedSettings):
    """The bulletins of 1-minute levels."""

    centre: Annotated[int, Field(ge=0, le=UNKNOWN_CENTRE)] = UNKNOWN_CENTRE
    every_minutes: Annotated[float, Field(ge=1, le=1440)] = 5

    @model_validator(mode="after")
    def _has_its_library(self) -> Self:
        if find_spec("eccodes") is None:
            raise ValueError("BUFR needs ecCodes: pip install 'marigraph[bufr]'")
        return self
