"""The job that writes BUFR bulletins."""

from marigraph.delivery import bufr, samples
from marigraph.service.context import Context
from marigraph.service.jobs.feeds import Claim, FeedJob
from marigraph.service.settings.delivery import BufrSettings
from marigraph.store.queues import BUFR
from marigraph_core.units import SECONDS_PER_MINUTE


class BufrWriter(FeedJob):
    """Writes a bulletin of each station's new minutes."""

    failure_title = "cannot write its BUFR bulletins"

    def __init__(self, context: Context, settings: BufrSettings) -> None:
        interval_s = settings.every_minutes * SECONDS_PER_MINUTE
        super().__init__(context, "bufr", BUFR, settings, str(settings.folder), interval_s)

    def write(self, source: samples.LevelSource, claim: Claim) -> None:
        sender = bufr.Sender.of(claim.station, claim.details)
        bufr.write_bulletins(source, self.folder, sender, claim.period, claim.complete_until)
