"""The sentence that the Results tab leads with."""

from __future__ import annotations

from ..core.readable import readable
from ..core.storage.description import ALIKE, Description
from ..processing.text import tr


def verdict(description: Description, expected: float | None) -> tuple[str, str]:
    """The map's score if there is one, and how it differs from that among the samples."""
    scores, target = description.scores, description.target
    source = tr("From {:,} rows of {}.").format(
        description.rows, description.origin.layer or tr("a table")
    )
    if "accuracy" in scores:
        lead = tr("The likeliest {} was right for {:.0%} of the held-out samples.")
        away = tr("Far from the samples, expect less.")
        return lead.format(target, scores["accuracy"]), f"{away} {source}"
    among = readable(scores["rmse"])
    if expected is None:
        lead = tr("Among the samples, {} is predicted with an error of {} (RMSE).")
        away = description.map_error or tr("Far from the samples, expect more.")
        return lead.format(target, among), f"{away} {source}"
    if "exposure" in description.extra_names:  # a grid has rates, where the samples had counts
        why = tr("Among the samples the error of the counts was {}.")
    elif expected > ALIKE * scores["rmse"]:
        why = tr(
            "Among the samples it was only {}: the map's places are harder, being further from "
            "a sample, or with less known about them."
        )
    elif ALIKE * expected < scores["rmse"]:
        why = tr(
            "Among the samples, each held out, it was {}: the map's places are easier, being "
            "nearer to a sample, or where the values vary less."
        )
    else:
        why = tr("Among the samples, each held out, it was much the same: {}.")
    lead = tr("Expect an error of about {} in this map of {} (RMSE).")
    return lead.format(readable(expected), target), f"{why.format(among)} {source}"
