"""Errors meant for users. Each message gives the cause and the remedy on one line."""


class BarefaceError(Exception):
    """Base of every error that bareface raises on purpose."""


class InputError(BarefaceError, ValueError):
    """A file, array or setting that cannot be used."""


class NoFaceError(BarefaceError):
    """The scan is readable, but no face was found in it."""
