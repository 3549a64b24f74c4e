"""Prints the benchmark tables as Markdown."""

import argparse
from pathlib import Path

from . import (
    accuracy,
    algorithms,
    classes,
    explanations,
    known_truth,
    lab,
    next_steps,
    races,
    speed,
    surveys,
)
from .jobs import Bench

SECTIONS = {
    section.__name__: section
    for section in (
        accuracy.paper,
        accuracy.ablation,
        accuracy.untuned,
        accuracy.counts_and_time,
        surveys.surveys,
        classes.classes,
        lab.lab,
        lab.farm_fields,
        known_truth.synthetic,
        known_truth.shapes,
        known_truth.walker_lake,
        explanations.explanations,
        next_steps.next_steps,
        races.races,
        algorithms.algorithms,
        speed.speed,
    )
}

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
parser.add_argument("--data", type=Path, required=True, help="the folder in docs/benchmarks.md")
parser.add_argument("--threads", type=int, default=1, help="for every method alike")
parser.add_argument("--seconds", type=float, default=600, help="the limit for each measurement")
parser.add_argument("--only", default="", help="measure what matches this pattern; reuse the rest")
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"no section named {unknown.pop()}")
if not (options.data / "benchmark").is_dir():
    parser.error(
        f"{options.data} has no benchmark/ folder. Pass DATA=FOLDER; see docs/benchmarks.md"
    )
for name in options.sections or SECTIONS:
    SECTIONS[name](Bench(options.data.resolve(), options.threads, options.seconds, options.only))
