"""Errors that a user can act on. Their text is shown as it is, so it names the cause and the remedy."""


class QuietsideError(Exception):
    """Base of every error that the interfaces report without a traceback."""


class InputError(QuietsideError):
    """A file, table or setting cannot be used as given."""


class LimitError(InputError):
    """The input is past a stated limit."""


class ExtractError(QuietsideError):
    """An OpenStreetMap extract cannot be read or found."""


class OutputError(QuietsideError):
    """A result cannot be written."""


class ModelError(QuietsideError):
    """The trained models are missing, damaged or made for other features."""


class BusyError(QuietsideError):
    """Too much work is waiting already. The same request may succeed later."""
