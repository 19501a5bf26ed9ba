"""TEMPORARY ALIAS of marigraph.averaging."""

from marigraph.averaging import aggregate_flags, flag_severity

__all__ = ["aggregate_flags", "flag_severity"]
