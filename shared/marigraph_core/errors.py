"""Errors that a user can act on."""


class MarigraphError(Exception):
    """Its text is one sentence that names the file, line or setting, and the cure."""


class InputError(MarigraphError, ValueError):
    """A file, option or setting that cannot be used as it is."""
