"""The largest inputs accepted. Anything larger is refused at once."""

from .errors import InputError

FEWEST_ROWS = 20
ROWS = 5_000_000
COVARIATES = 5_000
UNREDUCED = 500  # covariates outside a spectrum
CLASSES = 10_000
TARGET_CLASSES = 200
CELLS = 1_000_000_000
MODEL_BYTES = 8 * 2**30
REALISATIONS = 1_000
NEW_SAMPLES = 500
CANDIDATES = 1_000_000
ZONES = 50
ATTENTION_PLACES = 200_000
NETWORK_VERTICES = 2_000_000


def check(count: float, limit: int, what: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"{count:,.0f} {what} is more than the limit of {limit:,}. {advice}")
