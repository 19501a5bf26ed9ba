"""The service's periodic jobs. To add one, write a subclass of `PeriodicJob` here and add it to `start_jobs`."""

from marigraph.service.alarms.thresholds import ThresholdWatch
from marigraph.service.context import Context
from marigraph.service.job import PeriodicJob


def start_jobs(context: Context, thresholds: ThresholdWatch) -> list[PeriodicJob]:
    """Make the jobs that the settings ask for, in the order in which they run."""
    # These are imported here so that a worker process, which imports one job's module, does not load the others.
    from marigraph.service.jobs.forecasts import Forecasts
    from marigraph.service.jobs.influx import InfluxForwarder
    from marigraph.service.jobs.means import MeansRefresher
    from marigraph.service.jobs.review import DailyReview

    settings = context.settings
    jobs: list[PeriodicJob] = [MeansRefresher(context, thresholds.observe)]
    if settings.forecast.enabled:
        jobs.append(Forecasts(context, thresholds))
    if settings.daily_review:
        jobs.append(DailyReview(context))
    if settings.influx:
        jobs.append(InfluxForwarder(context, settings.influx))
    if settings.miniseed:
        from marigraph.service.jobs.miniseed import MiniseedArchiver

        jobs.append(MiniseedArchiver(context, settings.miniseed))
    if settings.bufr:
        from marigraph.service.jobs.bufr import BufrWriter

        jobs.append(BufrWriter(context, settings.bufr))
    return jobs
