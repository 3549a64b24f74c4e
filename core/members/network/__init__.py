"""The neural member: learned weights for the local solve. In the paper's order:

1. `pairs.py`: what is known of each pair of a place and a sample (with `encoder.py`)
2. `pathways/`: the CNN, the LSTM and attention
3. `gate.py`: each pathway's share
4. `weights.py`: the MLP and the softmax
5. `aggregation.py`: the weighted mean, or the solve
6. `head.py`: the distribution
7. `losses.py`: what training minimises

`module.py` runs them in that order.
"""

from .training import LEARNER

__all__ = ["LEARNER"]
