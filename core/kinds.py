"""The kinds of target, with what QGIS must know of each without torch: its scores and outputs.

To add one, subclass `Target` in `targets/`, and add an entry at the end of `KINDS`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from .readable import readable


@dataclass(frozen=True)
class Score:
    label: str
    result: str  # its name among Processing's results
    form: str = ""  # a format; by default, three significant digits
    is_error: bool = False  # lower is better
    leads: bool = False  # one of the few that the dock shows

    @property
    def ranks(self) -> bool:
        """Whether methods are compared by it."""
        return self.leads and self.is_error

    def show(self, value: float) -> str:
        return format(value, self.form) if self.form else readable(value)


_NUMBER_SCORES = {
    "rmse": Score("RMSE", "RMSE", is_error=True, leads=True),
    "mae": Score("MAE", "MAE", is_error=True),
    "bias": Score("Bias", "BIAS"),
    "crps": Score("CRPS", "CRPS", is_error=True, leads=True),
    "r2": Score("R²", "R2", ".2f", leads=True),
    "coverage50": Score("In 50% interval", "COVERAGE_50", ".0%"),
    "coverage90": Score("In 90% interval", "COVERAGE_90", ".0%", leads=True),
    "coverage95": Score("In 95% interval", "COVERAGE_95", ".0%"),
}
_COUNT_SCORES = _NUMBER_SCORES | {
    "r2": Score("R² of the rate", "R2", ".2f", leads=True),
    "rate_rmse": Score("RMSE of the rate", "RATE_RMSE", is_error=True),
}


_CLASS_SCORES = {
    "brier": Score("Brier score", "BRIER", is_error=True, leads=True),
    "log_loss": Score("Log loss", "LOG_LOSS", is_error=True, leads=True),
    "accuracy": Score("Accuracy", "ACCURACY", ".0%", leads=True),
    "auc": Score("AUC", "AUC", ".2f", leads=True),
}
_PRESENCE_SCORES = _CLASS_SCORES | {
    key: replace(score, leads=key == "rmse") for key, score in _NUMBER_SCORES.items()
}
_NUMBER_OUTPUTS = ("MEAN", "VARIANCE", "SD", "QUANTILE_BANDS", "EXCEEDANCE")
_CLASS_OUTPUTS = ("CLASS", "PROBABILITIES", "CONFIDENCE")


@dataclass(frozen=True)
class Kind:
    label: str
    target: str  # MODULE.CLASS in `targets`
    scores: dict[str, Score]
    outputs: tuple[str, ...] = _NUMBER_OUTPUTS
    subject: str = "the variation"  # what R² is a share of
    needs_network: bool = False
    plain: str = "automatic"  # the kind that a textbook method gets when it is set beside this one
    for_words: str = ""  # the kind that takes its place for a target of words
    for_presence: str = ""  # and for one of 0 and 1, if the recipe can give it probabilities
    offered: bool = True  # if not, only Automatic chooses it
    # Keys of `analysis/methods.py`. Training is scored beside the first, and Validate beside all.
    rivals: tuple[str, ...] = ("OLS", "GWR", "KRIGING", "FOREST")
    learners: str = ""  # the package in `members` with its own learners
    stages: str = ""  # the module in `training` with its own stages 4 and 5
    evaluation: str = "evaluation.Evaluation"  # MODULE.CLASS in `analysis`
    report: str = "report.html"


KINDS = {
    "automatic": Kind(
        "Automatic",
        "automatic.Automatic",
        _NUMBER_SCORES,
        for_words="classes",
        for_presence="presence",
    ),
    "none": Kind("None (same spread everywhere)", "continuous.SameSpread", _NUMBER_SCORES),
    "gaussian": Kind("Gaussian", "continuous.Gaussian", _NUMBER_SCORES),
    "mixture": Kind("Mixture", "continuous.Mixed", _NUMBER_SCORES, needs_network=True),
    "diffusion": Kind("Diffusion", "diffusion.Diffused", _NUMBER_SCORES, needs_network=True),
    "counts": Kind(
        "Counts",
        "counts.Counts",
        _COUNT_SCORES,
        subject="the variation in the rate",
        plain="counts",
    ),
    "classes": Kind(
        "Classes",
        "classes.Classes",
        _CLASS_SCORES,
        _CLASS_OUTPUTS,
        plain="classes",
        rivals=("LOGISTIC", "KRIGING", "FOREST"),
        learners="classes",
        stages="voting",
        evaluation="class_evaluation.ClassEvaluation",
        report="classes.html",
    ),
    "presence": Kind(
        "Presence (0 or 1)",
        "levels.Presence",
        _PRESENCE_SCORES,
        _NUMBER_OUTPUTS + _CLASS_OUTPUTS,
        offered=False,
        rivals=("LOGISTIC", "OLS", "GWR", "KRIGING", "FOREST"),
        evaluation="class_evaluation.PresenceEvaluation",
        report="classes.html",
    ),
}
