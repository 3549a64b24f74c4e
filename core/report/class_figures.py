"""The report's plots for classes."""

from __future__ import annotations

from ..storage.held_out import CalibrationCurve
from .figures import against_stated


def reliability(curve: CalibrationCurve) -> str:
    return against_stated(curve, "Stated probability (%)", "Came true (%)", "o")
