"""Kill host, Mosquitto and InfluxDB at random, 100 times with --full: each copy must come to equal the gauges' logs."""

import random
from collections import Counter
from contextlib import ExitStack

from timing import run, tell

# isort: split
from made_up_gauges import play, wait_until_equal
from service_support import InfluxDB, LinkedQuay, Served, forwarded, stored, write_config
from support import Mosquitto, wait_for


def kills(folder, full):
    chance, killed = random.Random(1), Counter()
    with Mosquitto(folder) as broker, InfluxDB(folder) as influx, ExitStack() as stack:
        config = write_config(folder, f"[forecast]\nenabled = false\n{influx.settings}", broker.url)
        quays = [stack.enter_context(LinkedQuay(folder / name, name, broker.url)) for name in ("a", "b", "c")]
        host = stack.enter_context(Served(config)).connected()
        for _ in range(100 if full else 9):
            if chance.random() < 0.8:  # most kills should find the host at work, and not still starting
                wait_for(lambda: play(quays, 0.1) or "Storing in" in host.output(), 120)
            play(quays, chance.uniform(0.2, 3))
            name, victim = chance.choice([("host", host), ("broker", broker), ("InfluxDB", influx)])
            assert victim.process.poll() is None, victim.output()
            victim.kill()
            killed[name] += 1
            play(quays, chance.uniform(0, 0.5))
            if chance.random() < 0.2:
                chance.choice(quays).crash()
            victim.log.write_text("")
            victim.start()
        influx.ready()
        count = wait_until_equal(quays, lambda name: stored(config, name), lambda name: forwarded(influx, name))
    tally = ", ".join(f"{name} {times}" for name, times in killed.items())
    tell(f"{killed.total()} kills ({tally})", f"store and InfluxDB equal the logs: {count:,} records")


if __name__ == "__main__":
    run(kills)
