"""How people reach a running gauge: from this machine through `local`, and over MQTT through `remote`.

A command that changes the gauge's state becomes one of its `operations`. A calibration or a new setting changes
gauge.toml, which the daemon then takes up.
"""
