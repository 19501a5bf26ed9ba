"""The instruments: each has a pure parser, and a thread that hands readings to the daemon."""
