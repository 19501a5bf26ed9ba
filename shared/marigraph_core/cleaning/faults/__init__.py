"""Telling the sensor's faults from the sea: spikes, jumps, still readings, and the ends of the scale."""
