"""What people ask of a running gauge: maintenance, calibration, notes and settings.

Commands come from this machine through `local`, or over MQTT through `remote`. Those that change the gauge's state are
carried out by `operations`, in the daemon's loop. Each leaves an entry in the station's `history`.
"""
