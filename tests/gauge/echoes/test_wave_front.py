from datetime import UTC, datetime

import pandas as pd
import pytest

from marigraph_gauge.replay import replay
from marigraph_gauge.simulator.devices import Devices
from marigraph_gauge.simulator.scenario import Obstruction, Scenario, Tsunami

START = int(datetime(2027, 1, 2, 13, 2, tzinfo=UTC).timestamp())


@pytest.mark.parametrize("start", [START + late for late in (5, 44, 57, 89, 98)])
def test_the_front_of_a_tsunami_among_wind_waves_is_good(tmp_path, start):
    bird = Obstruction(start + 25, 15)
    tsunami = Tsunami(start + 75, 1.2, 600)
    devices = Devices(Scenario(waves=0.15, false_echoes=0.03, obstructions=(bird,), tsunami=tsunami))
    seconds = range(start - 3 * 3600, start + 200)
    readings = [(second + (i + 0.5) / 6, mm) for second in seconds for i, mm in enumerate(devices.ranges(second))]
    replay(readings, tmp_path / "records.csv", sensor_height=5.0)
    front = pd.read_csv(tmp_path / "records.csv")[-28:-3]
    assert (front.flag == 1).all()
    assert front.alert.max() > 2
