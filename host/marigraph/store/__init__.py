"""The host's SQLite store: a replica of each gauge's log, and what is worked out from it. All SQL is here.

Start with `schema/` for the tables, `replica` for how a gauge's entries are written, `history` for imports, and
`reader.Store` for what the pages and commands read.
"""
