"""Cross-validation of the whole method, beside plain methods on the same folds."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ..data.matching import matching_folds
from ..data.schemes import Scheme
from ..data.space import Space
from ..data.table import Context, Table
from ..errors import InputError
from ..numerics.neighbours import sites_near
from ..progress import SILENT, Progress
from ..settings import Settings
from ..storage.description import Origin
from ..targets.base import Answer
from ..training.censoring import completed
from ..training.fitting import fit
from ..training.survey import usable_rows
from .baselines import plain_method
from .coefficients import regression_of
from .evaluation import Evaluation, evaluation_class
from .importance import Importance
from .methods import OURS
from .ratios import ratio_study
from .summary import describe

WIDER = 4  # than training's sites: keeping two rows in one fold costs nothing, so be generous
CLASSIC = {"GWR": "gwr", "KRIGING": "kriging"}


def validate(
    table: Table,
    target: np.ndarray,
    context: Context,
    settings: Settings,
    scheme: Scheme,
    fold_values: np.ndarray | None,
    origin: Origin,
    decisions: list[str],
    progress: Progress,
) -> Evaluation:
    """`decisions` are those made so far; this adds its own."""
    progress = progress.recording(decisions)
    survey = usable_rows(table, target, context, settings, progress)
    survey = completed(survey, context, settings, progress.part(0, 0))  # only to score against
    rows, table, y = survey.rows, survey.table, survey.observed
    names, cells, context = (
        survey.coding.names,
        target[rows],
        replace(context, labels=survey.labels),
    )
    space = Space.learn(table.coords, replace(context, lines=[]))
    place, rng = space.place(table.coords), np.random.default_rng(settings.seed)
    site, values = sites_near(place, WIDER), None if fold_values is None else fold_values[rows]
    if scheme.cells is not None:
        values = matching_folds(place, site, space.place(scheme.cells), scheme.count, rng) * 1.0
    splits = scheme.splits(place * space.unit, site, values, rng, survey.classes)
    answers: dict[str, list[Answer]] = defaultdict(list)
    importance, variances, descriptions = Importance(names, len(splits)), [], []
    for number, (known, asked) in enumerate(splits):
        stage = f"Fold {number + 1} of {len(splits)}"
        part = progress.part(
            number / len(splits), (number + 1) / len(splits), stage
        ).fractions_only()
        training, test = table.take(known), table.take(asked)
        try:
            result = fit(training, cells[known], context, settings, part.part(0, 0.65))
        except InputError as error:
            raise InputError(f"{stage} cannot be trained. {error}") from error
        model, query = result.model, result.model.query(test)
        predicted, exposure = model.distribution(query), np.asarray(query.exposure)
        answers[OURS].append(model.blend.target.answer(predicted))
        variances.append(predicted.variance)
        descriptions.append(describe(result, context, origin, decisions))
        importance.add(model, query, y[asked] / exposure, part.part(0.65, 0.75))
        for name in survey.kind.rivals:
            if name in CLASSIC:
                classic = Settings(
                    CLASSIC[name], survey.kind.plain, seed=settings.seed, device=settings.device
                )
                other = fit(training, cells[known], context, classic, SILENT).model
                answer = other.blend.target.answer(other.distribution(other.query(test)))
            else:
                mean, quantiles = plain_method(name, survey)(model.panel.samples, query.points)
                answer = mean * exposure, quantiles * exposure[:, None]
            answers[name].append(answer)
        part.done(1)

    held = np.concatenate([asked for _, asked in splits])
    joined = {
        name: (np.concatenate([m for m, _ in parts]), np.concatenate([q for _, q in parts]))
        for name, parts in answers.items()
    }
    members = dict.fromkeys(name for each in descriptions for name in each.shares)
    shares = {
        name: float(np.mean([each.shares.get(name, 0) for each in descriptions]))
        for name in members
    }
    explained = f"These come from the last fold's model, of {len(model.y):,} rows."
    if regression_of(model):  # its diagnostics are those of all the rows
        whole = fit(table, cells, context, settings, SILENT)
        model, explained = whole.model, ""
        descriptions.append(describe(whole, context, origin, decisions))
    priced = model.blend.target.is_quantity and not model.blend.target.link
    return evaluation_class(survey.kind)(
        replace(
            descriptions[-1],
            rows=len(y),
            covariates=survey.coding.inputs,
            shares=shares,
            kind_name=survey.kind_name,
        ),
        scheme.meaning(len(splits)),
        rows[held],
        np.concatenate(
            [np.full(len(asked), number) for number, (_, asked) in enumerate(splits, 1)]
        ),
        table.coords[held],
        place[held],
        y[held],
        joined[OURS][0],
        np.concatenate(variances),
        joined[OURS][1],
        {
            name: model.blend.target.scores(y[held], *joined[name], survey.exposure[held])
            for name in (OURS, *survey.kind.rivals)
        },
        importance.percentages(),
        survey.suspect,
        model,
        explained,
        ratio_study(joined[OURS][0], y[held]) if priced else {},
    )
