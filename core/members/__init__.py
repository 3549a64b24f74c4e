"""The members of the blend. Each is a setting of the solve in `numerics/solve.py`.

To add one, write a module that defines `LEARNER`, and name it in a recipe of `core/recipes.py`.
"""

from importlib import import_module

from .base import Learner


def learner(name: str) -> Learner:
    return import_module(f".{name}", __name__).LEARNER
