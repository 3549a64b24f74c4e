"""The kinds of target, and their distributions. `core/kinds.py` lists them."""

from importlib import import_module

from ..kinds import KINDS
from .base import Target


def target_class(kind: str) -> type[Target]:
    module, _, name = KINDS[kind].target.partition(".")
    return getattr(import_module(f".{module}", __name__), name)
