"""Errors that a user can act on."""


class MarigraphError(Exception):
    """Its text is one sentence that names the file, line or setting, and the cure.

    Library code names a Python argument in backquotes, as in "give `date_order`" or "try `jobs=1`". A command that
    has the option prints it as --date-order or --jobs 1 instead.
    """


class InputError(MarigraphError, ValueError):
    """A file, option or setting that cannot be used as it is."""
