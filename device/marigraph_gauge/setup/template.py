"""The commented gauge.toml that `init` writes."""

import json
import re
from collections.abc import Mapping

Value = str | bool | float | list[str] | list[int]

TABLE_LINE = re.compile(r"(?:# )?\[(?P<name>\w+)\]")
SETTING_LINE = re.compile(r"# (?P<name>\w+) = .*?(?P<comment>  # .*)?")

# Every setting is commented out here. Those that are given take the place of their examples.
TEMPLATE = """\
# A Marigraph gauge. Lengths are in metres. After a change, run: sudo systemctl restart marigraph-gauge

# station = "constanta"  # its name in MQTT topics and on the host
# latitude = 44.15  # degrees north
# longitude = 28.67  # degrees east
# sensor_height = 5.0  # of the sonar's zero above the datum; marigraph-gauge calibrate sets it
# datum = "Chart datum"
# bench_mark = "Bolt in the quay wall, 2.315 m"
# bed_level = -1.2  # if the bed under the sonar dries
# data_dir = "/var/lib/marigraph-gauge"
# retention_days = 400
# trust_clock = false  # true: take the system's time even if NTP has not set it

[sonar]
# port = "/dev/serial0"  # on a Pi 5, /dev/ttyAMA0; for a USB adapter, its name in /dev/serial/by-id
# The sonar corrects for a temperature of its own. Say where that comes from, so that nothing is corrected twice:
#   "housing"  as delivered, with a DS18B20 on its housing (the standard build)
#   "stock"    as delivered, or with an HR-MaxTemp probe
#   "fixed"    wired so that it always assumes assumed_temperature
# compensation = "stock"
# assumed_temperature = 20
# shaded = false  # true only if the sun never reaches the sonar, or its HR-MaxTemp probe
# thermometer = "/sys/bus/w1/devices/28-000000000000"  # only if there is more than one DS18B20

# Without a weather station, the speed of sound is not corrected.
# [weather]
# source = "vantage"  # or "weatherlink-ip", "weatherlink-live", "weewx"
# port = "/dev/marigraph-weather"  # for "vantage"
# host = "192.168.1.20"  # for "weatherlink-ip" and "weatherlink-live"
# topic = "weather/loop"  # for "weewx"

[mqtt]
# url = "mqtts://broker.example.org:8883"  # mqtt:// has no TLS
# username = "constanta"
# password_file = "gauge.password"  # beside this file
# ca_file = "ca.pem"  # if the broker's certificate is not from a public authority
# metered = false  # true on cellular data: one batch a minute, and all at once in an alert

# Broadcom GPIO numbers. A sonar that runs free needs none.
# [pins]
# sonar_trigger = 23
# sonar_power = 24  # high cuts the power of a sonar that has hung
# router_power = 25  # high cuts the power of a router that has long been offline
# router_restart_hours = 24  # cut the router this often, even while it works
# alert_relay = 22
# watchdog = 9  # an IDSL's watchdog board resets the Pi unless this pin is pulsed
# inverted = ["sonar_trigger"]  # the pins that act by going low

# The IDSL's I2C converters.
# [power]
# battery_channel = 5
# battery_multiplier = 5.5
# panel_channel = 6
# panel_multiplier = 5.5
# addresses = [106, 105]

# Signed commands from marigraph remote. They are off without this table.
# [remote]
# key_file = "gauge.key"  # beside this file

# Photographs during an alert.
# [camera]
# url = "http://192.168.1.30/snapshot.jpg"
# username = "viewer"
# password_file = "camera.password"
# photos_per_alert = 10

# Upload to the JRC's TAD server as well.
# [tad]
# device = "IDSL-00"
# url = "https://tad.example.org/EnterData.aspx"
# alert_url = "https://tad.example.org/EnterAlert.aspx"
"""


def render(values: Mapping[str, Value]) -> str:
    """Return the template with `values` filled in. Their keys are dotted, like "mqtt.url"."""
    lines = []
    prefix = ""
    for line in TEMPLATE.splitlines():
        table = TABLE_LINE.fullmatch(line)
        setting = SETTING_LINE.fullmatch(line)
        if table:
            prefix = f"{table['name']}."
            if any(key.startswith(prefix) for key in values):
                line = f"[{table['name']}]"
        elif setting and prefix + setting["name"] in values:
            value = json.dumps(values[prefix + setting["name"]], ensure_ascii=False)  # JSON's values are valid TOML.
            line = f"{setting['name']} = {value}{setting['comment'] or ''}"
        lines.append(line)
    return "\n".join(lines) + "\n"
