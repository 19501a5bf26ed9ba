"""Cleaning files: the gauge's own cleaner over a table, and the Black Sea paper's method."""
