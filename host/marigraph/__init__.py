"""Sea-level analysis on pandas objects, and the host service."""
