"""Errors that a user can act on. Their text is shown as it is, so it names the cause and the remedy."""

import logging
import traceback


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


class DamagedError(OutputError):
    """A file in the data directory is not whole."""


class ModelError(QuietsideError):
    """The trained models are missing, damaged or made for other features."""


class MissingExtraError(QuietsideError):
    """The work needs libraries that are not installed."""


class BusyError(QuietsideError):
    """Too much work is waiting already. The same request may succeed later."""


class DownloadError(QuietsideError):
    """A map server or a geocoder did not give a whole answer."""


class NoSuchJobError(QuietsideError):
    """The job never existed, or has expired."""


class NotReadyError(QuietsideError):
    """The job has no such results, or not yet."""


class ClusterError(QuietsideError):
    """Dask's scheduler or workers cannot run the batch."""


def log_failure(error: Exception) -> None:
    """Log where a bug struck, but not its message, which could quote an address or a coordinate."""
    trace = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("quietside").error("Unexpected %s:\n%s", type(error).__name__, trace)
