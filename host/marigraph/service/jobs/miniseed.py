"""The job that keeps the miniSEED archive."""

from marigraph.delivery import miniseed, samples
from marigraph.delivery.stationxml import describe_station
from marigraph.service.context import Context
from marigraph.service.jobs.feeds import Claim, FeedJob
from marigraph.service.settings.delivery import MiniseedSettings
from marigraph.store.queues import MINISEED
from marigraph_core.files import whole_file
from marigraph_core.units import SECONDS_PER_DAY


class MiniseedArchiver(FeedJob):
    """Keeps an SDS archive equal to the store, with each station's StationXML beside it."""

    failure_title = "cannot write its miniSEED archive"

    def __init__(self, context: Context, settings: MiniseedSettings) -> None:
        self._described: dict[int, object] = {}
        codes = sorted(f"{name}={each.code}" for name, each in context.settings.stations.items() if each.code)
        destination = " ".join([str(settings.folder), settings.network, str(settings.include_simulated), *codes])
        super().__init__(context, "miniseed", MINISEED, settings, destination, settings.every_seconds)

    def write(self, source: samples.LevelSource, claim: Claim) -> None:
        station, details, period, complete_until = claim
        code = details.station_code(station.name)
        miniseed.update_archive(source, self.folder, details.network, code, period, complete_until)
        # The description is written again each day and after each backlog, which may change its start or its datum.
        state = (details.position(station), period.since // SECONDS_PER_DAY)
        if self._described.get(station.id) != state:
            path = self.folder / "stationxml" / f"{details.network}.{code}.xml"
            path.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(path) as scratch:
                scratch.write_bytes(describe_station(source.db, station.id, details))
            self._described[station.id] = state
