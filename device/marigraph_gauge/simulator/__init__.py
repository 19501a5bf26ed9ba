"""A made-up station: a sea and its weather, the devices that measure them, and ptys that carry their bytes.

The flow is `scenario` (what happens), `world` and `housing` (the physics), `devices` (what the instruments
measure), `encoding` and `console` (their bytes), and `player` (the ports).
"""
