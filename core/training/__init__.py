"""The stages of a fit. `fitting.py` runs them in order."""
