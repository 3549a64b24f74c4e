"""A model's findings as tables of text, the same for the log, the dock and the report."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..readable import readable
from ..settings import OPTIONS
from .findings import NETWORK, RATIOS, Effect, Findings, Regression, Variogram, Worth

VARIOGRAM = "Variogram"
LAGS_IN_SURVEY = 3  # the longest lag is a third of its diagonal
ILL_CONDITIONED = 30  # the usual limit for a condition number


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def lines(self) -> Iterator[str]:
        yield f"{self.title}:"
        for name, *cells in self.rows:
            pairs = zip(self.header[1:], cells, strict=True)
            yield f"  {name}: " + ", ".join(f"{key} {cell}".strip() for key, cell in pairs if cell)


def _worth(worth: dict[str, Worth]) -> TextTable:
    return TextTable(
        "What the network is worth",
        ["Without", "RMSE", ""],
        [
            ["Network" if name == NETWORK else OPTIONS[name].label, each.shown, each.verdict]
            for name, each in worth.items()
        ],
        "How much the held-out RMSE rises when a part is switched off, with its 95% margin. "
        "A model trained without that part would usually lose less."
        if any(each.error for each in worth.values())
        else "The network would have gained too little here for its time, so predictions leave it "
        "out. Its attention can still be drawn. To keep it in, change any of its settings, or "
        "choose the thorough preset.",
    )


def _chance(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _ratio(log: float) -> str:
    return readable(math.exp(min(log, 700)))


def _on_scale(scale: str) -> str:
    return "in the target's units" if scale == "plain" else f"on the {scale} scale"


def variogram_table(found: Variogram) -> TextTable:
    return TextTable(
        VARIOGRAM,
        ["", ""],
        [
            ["Nugget", readable(found.nugget)],
            ["Sill", readable(found.sill)],
            ["Longest range (m)", readable(found.range)],
            ["Its bearing", f"{found.bearing:.0f}°"],
            ["Shortest over longest", f"{found.anisotropy:.2f}"],
        ],
        f"Of the kriging member, {_on_scale(found.scale)}, between places with the same "
        "covariates. The sill includes the nugget. At the range, a correlation of 5% is left."
        + " It lies beyond the survey, so the samples fix neither it nor the sill."
        * (found.range > LAGS_IN_SURVEY * max(found.lags, default=math.inf)),
    )


def effects_table(effects: list[Effect]) -> TextTable:
    return TextTable(
        "Where each effect holds",
        ["Term", "Reach", "Varies (p)", "Positive", "Negative", "Critical t"],
        [
            [e.name, e.reach, _chance(e.p_varies), f"{e.positive:.0%}", f"{e.negative:.0%}"]
            + [f"{e.critical_t:.2f}"]
            for e in effects
        ],
        "A global effect is the same everywhere, as far as these samples can tell; a regional one "
        "follows a plane or one hill; a local one is more varied. Positive and negative are the "
        "shares of the samples where it is significant at 5%, after correcting for many tests.",
    )


def spread_table(effects: list[Effect], link: str = "") -> TextTable:
    ratio = RATIOS.get(link)
    return TextTable(
        "The local coefficients",
        ["Term", "Mean", "SD", "Least", "25%", "Median", "75%", "Greatest"]
        + ([f"{ratio[1]} at the median"] if ratio else []),
        [
            [e.name, *map(readable, (e.mean, e.sd, *e.quartiles))]
            + ([_ratio(e.quartiles[2])] if ratio else [])
            for e in effects
        ],
        f"Over the samples, for one unit of each covariate{f', on the {link} scale' * bool(link)}."
        " A class is set against its covariate's commonest.",
    )


def _fitness(found: Regression) -> TextTable:
    both, share = (
        (found.fitness, found.global_fitness),
        "deviance explained" if found.link else "R²",
    )
    median, worst = found.condition
    return TextTable(
        "Fit of the regression",
        ["", "Local", "Global"],
        [
            ["AICc", *(f"{each.aicc:,.1f}" for each in both)],
            ["Effective parameters", *(f"{each.parameters:.1f}" for each in both)],
            [
                "Deviance" if found.link else "Residual sum of squares",
                *(readable(each.deviance, 4) for each in both),
            ],
            [share.capitalize(), *(f"{each.r2:.3f}" for each in both)],
            [f"Adjusted {share}", *(f"{each.adjusted_r2:.3f}" for each in both)],
            ["Condition number, median", readable(median), ""],
            ["Condition number, greatest", readable(worst), ""],
        ],
        "On the rows that it was fitted to. An AICc lower by 3 or more is better."
        + (
            f" Where the condition number (local_cn) passes {ILL_CONDITIONED}, the covariates "
            "are too alike to tell their effects apart."
        )
        * (worst > ILL_CONDITIONED),
    )


def _bandwidths(found: Regression) -> TextTable:
    rows = [
        [name, f"{width:,.0f}" if found.adaptive else readable(width), f"{count:.1f}"]
        for (name, width), count in zip(
            found.bandwidths.items(), found.parameters.values(), strict=True
        )
    ]
    if len({tuple(row[1:]) for row in rows}) == 1:
        rows = [["Each term", *rows[0][1:]]]
    header = ["Term", "Neighbours" if found.adaptive else "Metres", "Effective parameters"]
    return TextTable("Bandwidths", header, rows)


def _global_model(found: Regression) -> TextTable:
    ratio = RATIOS.get(found.link)
    return TextTable(
        "The global model",
        ["Term", "Estimate", "SE", "t", "p", *(ratio[1:] if ratio else ())],
        [
            [e.name, readable(e.estimate), readable(e.error), f"{e.estimate / e.error:.2f}"]
            + [_chance(e.p), *([_ratio(e.estimate)] if ratio else [])]
            for e in found.global_terms
        ],
        f"One regression for all the rows, {_on_scale(found.link or found.scale)}.",
    )


def tables(findings: Findings) -> list[TextTable]:
    found = [_worth(findings.worth)] if findings.worth else []
    if fit := findings.regression:
        found += [_fitness(fit), _bandwidths(fit), effects_table(fit.effects)]
        found += [spread_table(fit.effects, fit.link), _global_model(fit)]
    return found + ([variogram_table(findings.variogram)] if findings.variogram else [])
