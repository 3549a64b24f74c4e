"""What the engine is made of, by conda-forge's names."""

from __future__ import annotations

from pathlib import Path

NEEDED = {
    "python": ">=3.11,<3.14",
    "numpy": ">=1.26,<3",
    "scipy": ">=1.13,<2",
    "scikit-learn": ">=1.5,<2",
    "matplotlib-base": ">=3.8,<4",
    "jinja2": ">=3.1,<4",
}
TORCH_VERSIONS = ">=2.6,<3"
CPU, CUDA, DASK = "pytorch-cpu", "pytorch-gpu", "distributed"


def installed(environment: Path) -> set[str]:
    records = environment.glob("conda-meta/*.json")  # each is called NAME-VERSION-BUILD
    return {record.name.rsplit("-", 2)[0] for record in records}


def lacking(environment: Path) -> set[str]:
    return NEEDED.keys() - installed(environment)


def specifications(cuda: bool, dask: bool, earlier: Path | None) -> list[str]:
    """An engine that is replaced because it lacks a package keeps its CUDA and its Dask."""
    kept = installed(earlier) if earlier and lacking(earlier) else set()
    torch = (CUDA if cuda or CUDA in kept else CPU) + TORCH_VERSIONS
    extras = [DASK] if dask or DASK in kept else []
    return [torch, *(name + versions for name, versions in NEEDED.items()), *extras]
