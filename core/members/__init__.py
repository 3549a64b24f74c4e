"""The members of the blend. Each is a setting of the solve in `numerics/solve.py`.

To add one, write a module that defines `LEARNER`, and name it in a recipe of `core/recipes.py`.
"""

from importlib import import_module
from importlib.util import find_spec

from .base import Learner


def module_of(name: str, package: str = "") -> str:
    """`package` holds the learners' counterparts for another kind of target."""
    return ".".join(filter(None, (__name__, package, name)))


def learner(name: str, package: str = "") -> Learner:
    return import_module(module_of(name, package)).LEARNER


def has_learner(name: str, package: str) -> bool:
    return find_spec(module_of(name, package)) is not None
