"""Import all that the daemon may use. The installer runs this, so that Python saves the bytecode of those modules."""

import importlib

MODULES = (
    "marigraph_gauge.cli.run",
    "marigraph_gauge.daemon",
    # The daemon imports these only when it needs them.
    "marigraph_gauge.camera",
    "marigraph_gauge.control.remote",
    "marigraph_gauge.sensors.weatherlink_live",
    "marigraph_gauge.tad.upload",
    "encodings.idna",
    "encodings.utf_8_sig",
    "gpiozero",
    "tomlkit",
)

if __name__ == "__main__":
    for name in MODULES:
        importlib.import_module(name)
