"""Covariates and places, prepared for each kind of peer."""

from __future__ import annotations

import numpy as np
import pandas as pd
from pyproj import Transformer
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from .datasets import Rows


def in_metres(rows: Rows) -> np.ndarray:
    """Longitude and latitude become points in space, so that distances are true everywhere."""
    if not rows.geographic:
        return rows.coords
    geocentric = Transformer.from_crs("EPSG:4979", "EPSG:4978", always_xy=True)
    longitude, latitude = rows.coords.T
    return np.column_stack(geocentric.transform(longitude, latitude, np.zeros_like(latitude)))


def with_ones(x: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x])


def standardised(train: Rows, test: Rows) -> tuple[np.ndarray, np.ndarray]:
    """For the linear methods: gaps filled, and a 0/1 column for each class but the first."""
    table, other = (
        pd.get_dummies(_with_classes(rows, train), drop_first=True, dtype=float)
        if train.categorical
        else rows.covariates
        for rows in (train, test)
    )
    table = table.loc[:, table.std() > 0]
    fit, new = (
        ((part[table.columns] - table.mean()) / table.std()).fillna(0).to_numpy(float)
        for part in (table, other)
    )
    return fit, new


def _with_classes(rows: Rows, train: Rows) -> pd.DataFrame:
    """A class that `train` lacks becomes a gap."""
    table = rows.covariates.copy()
    for name in train.categorical:
        table[name] = pd.Categorical(table[name]).set_categories(np.unique(train.covariates[name]))
    return table


def with_place(rows: Rows) -> np.ndarray:
    time = [] if rows.time is None else [rows.time]
    return np.column_stack([rows.covariates.to_numpy(float), rows.coords, *time])


def for_forests(train: Rows, test: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Covariates and place, and for each class the mean target in other rows of it."""
    x, new = (np.nan_to_num(with_place(rows)) for rows in (train, test))
    if not train.categorical:
        return x, new
    known, asked = (rows.covariates[list(train.categorical)] for rows in (train, test))
    encoder = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    x = np.hstack([x, encoder.fit_transform(known, train.y)])
    return x, np.hstack([new, encoder.transform(asked)])


def for_boosters(train: Rows, test: Rows) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Covariates and place, with classes as pandas categories, which boosters take natively."""
    x, new = (pd.DataFrame(with_place(rows)).rename(columns=str) for rows in (train, test))
    for name in train.categorical:
        column = str(train.covariates.columns.get_loc(name))
        for table in (x, new):
            table[column] = table[column].astype(int).astype("category")
    return x, new
