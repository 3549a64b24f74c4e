from __future__ import annotations

from ...core.worker.messages import Request
from ..layer_or_grid import LayerOrGrid
from ..run import Run


class Coefficients(LayerOrGrid):
    """Gives each numeric covariate's local effect, with its standard error, and the local R².

    b_NAME is how much the predicted mean changes for one unit of the covariate, in the data's own
    units, and se_NAME is its standard error. b_const is the intercept. For classic GWR these are
    the usual coefficients; otherwise they are the slopes of the whole model at each place's own
    values.
    """

    title = "Local coefficients"

    def request(self, run: Run) -> Request:
        return Request("coefficients")

    def shown(self, columns: list[str]) -> tuple[str, str]:
        return (columns[2], "signed") if len(columns) > 3 else (columns[0], "mean")
