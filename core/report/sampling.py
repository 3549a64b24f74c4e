"""The page that plots a map's expected error against the number of new samples."""

from __future__ import annotations

from pathlib import Path

from jinja2 import Template
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..analysis.sampling_plan import SamplingPlan
from .figures import GREY, INK, address, new_axes

MARKED = 60  # with more samples, their marks would run together


def error_against_count(plan: SamplingPlan) -> str:
    axes = new_axes(7)
    axes.axhline(plan.expected[0], color=GREY, linewidth=1, linestyle=":")
    marker = "o" if len(plan.rows) <= MARKED else ""
    axes.plot(plan.expected, color=INK, linewidth=2, marker=marker, markersize=4, clip_on=False)
    axes.set(xlabel="New samples", ylabel=plan.score.label, xlim=(0, len(plan.rows)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)
    if "%" in plan.score.form:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return address(axes)


def write_plot(path: str, plan: SamplingPlan, target: str, threshold: float | None) -> None:
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    page = template.render(
        plan=plan, target=target, threshold=threshold, plot=error_against_count(plan)
    )
    Path(path).write_text(page, encoding="utf-8")
