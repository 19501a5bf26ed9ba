"""The gauge's log. Every entry is committed here before it is published, and is kept for hosts that lack it.

`log` is what the gauge uses. `storage` keeps the file working on an SD card, and `recovery` copies from a corrupt one.
`tables` holds the queries, and `schema` the file format.
"""
