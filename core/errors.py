"""Errors whose message is written for the user."""


class GnnwrError(Exception):
    """Something the user can put right; the message says what."""


class InputError(GnnwrError, ValueError):
    """The data or the settings cannot be used."""


class ModelFileError(GnnwrError):
    """A model file is missing, damaged, foreign or too new."""


class WorkerError(GnnwrError):
    """The worker process could not start, or stopped."""


class CancelledError(GnnwrError):
    """The user stopped the job."""
