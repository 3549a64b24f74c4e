"""Step 2: the pathways. Each turns a neighbourhood into `WIDTH` values for each pair.

A pathway returns them as two factors: what each sample reads, (queries, samples, cells), and the
table that it reads from, (queries, cells, WIDTH). To add one, write a module with a `PATHWAY`,
and give `Settings` a switch with the module's name, in a section of that name.
"""

from importlib import import_module

from torch import nn

from ....settings import Settings


def chosen(settings: Settings) -> dict[str, nn.Module]:
    names = settings.pathways
    return {name: import_module(f".{name}", __name__).PATHWAY(settings) for name in names}
