"""Telling apart the ways in which the log's file can fail."""

import sqlite3
import zlib

# SQLite has no checksums. So a damaged page may read as impossible values, which fail only when Python parses them.
PARSE_ERRORS = (ValueError, TypeError, OverflowError, OSError, zlib.error)
STORAGE_ERRORS = (sqlite3.Error, *PARSE_ERRORS)


def is_disk_full(error: Exception) -> bool:
    """Return whether the error is for lack of space."""
    return _primary_code(error) == sqlite3.SQLITE_FULL


def is_corruption(error: Exception) -> bool:
    """Return whether the error shows that the file's content is damaged."""
    code = _primary_code(error)
    if code is None:
        return not isinstance(error, sqlite3.ProgrammingError | OSError)
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_unusable(error: Exception) -> bool:
    """Return whether an error in opening shows that the file is damaged, or lacks the log's tables."""
    return is_corruption(error) or _primary_code(error) == sqlite3.SQLITE_ERROR


def _primary_code(error: Exception) -> int | None:
    return error.sqlite_errorcode & 0xFF if hasattr(error, "sqlite_errorcode") else None
