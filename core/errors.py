"""Errors whose message is written for the user."""


class GnnwrError(Exception):
    """Something the user can put right; the message says what."""


class InputError(GnnwrError, ValueError):
    """The data or the settings cannot be used."""


class UnitsError(InputError):
    """A covariate seems to be in other units than in training."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} Convert them to the units of training. If they are meant so, untick "
            "'Check the covariates' units' (CHECK_UNITS)."
        )


class ModelFileError(GnnwrError):
    """A model file is missing, damaged, foreign or too new."""


class WorkerError(GnnwrError):
    """The worker process could not start, or stopped."""


class CancelledError(GnnwrError):
    """The user stopped the job."""
