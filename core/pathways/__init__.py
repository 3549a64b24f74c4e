"""The paper's pathways. Each turns a neighbourhood into 16 values for each (query, sample) pair.

A pathway returns them as two factors: what each sample reads, (queries, samples, cells), and the
table that it reads from, (queries, cells, WIDTH). To add one, write a module that takes `Settings`,
list it here, and give `Settings` a switch of the same name.
"""

from .attention import Attention
from .cnn import Cnn
from .lstm import Lstm

PATHWAYS = {"cnn": Cnn, "lstm": Lstm, "attention": Attention}
