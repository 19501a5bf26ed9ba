"""Two hosts on one broker: as a host and its standby, and each with its own stations."""

import time
from contextlib import ExitStack

from timing import run, tell

# isort: split
from made_up_gauges import hourly_history, play, wait_until_equal
from marigraph.store import history
from marigraph.store.database import opened
from marigraph_core.protocol.mqtt import Broker, Connection
from service_support import InfluxDB, LinkedQuay, Served, forwarded, query, stored, write_config
from support import Mosquitto, wait_for


def hosts(folder, full):
    with Mosquitto(folder) as broker, InfluxDB(folder) as influx, ExitStack() as stack:
        texts = {
            "main": 'name = "main"',
            "standby": 'standby_for = "main"\ntake_over_after_seconds = 10',
            "east": f'only = ["a"]\n[forecast]\nenabled = false\n{influx.settings}',
            "west": f'only = ["b"]\n[forecast]\nenabled = false\n{influx.settings}',
        }
        configs = {name: write_config(folder / name, text, broker.url) for name, text in texts.items()}
        quays = [stack.enter_context(LinkedQuay(folder / name, name, broker.url)) for name in "ab"]
        for name in ("main", "standby"):
            with opened(folder / name / "store", "rwc") as db:
                history.load(db, "past", hourly_history(30, int(quays[0].time)))
        heard = []
        stack.enter_context(
            Connection(
                Broker(url=broker.url),
                subscriptions=["marigraph/past/forecast"],
                on_message=lambda *each: heard.append(each),
            )
        )
        play(quays, 2)  # before any host listens
        served = {name: stack.enter_context(Served(config)).connected() for name, config in configs.items()}
        wait_for(
            lambda: all(query(configs[name], "SELECT 1 FROM forecasts") for name in ("main", "standby")) and heard, 120
        )
        count = wait_until_equal(
            quays, *(lambda name, host=host: stored(configs[host], name) for host in ("main", "standby"))
        )
        assert len(heard) == 1, "both hosts published the forecast"
        served["main"].kill()
        died = time.monotonic()
        wait_for(lambda: len(heard) == 2)
        taken = f"the standby, set to 10 s, took over in {time.monotonic() - died:.0f} s"
        tell("A host and its standby", f"each holds all {count} records; one forecast; {taken}")
        count = wait_until_equal(quays, lambda name: forwarded(influx, name))
        assert [query(configs[name], "SELECT name FROM stations") for name in ("east", "west")] == [[("a",)], [("b",)]]
        tell("Two hosts with a station each", f"each holds only its own; one InfluxDB holds all {count} records")


if __name__ == "__main__":
    run(hosts)
