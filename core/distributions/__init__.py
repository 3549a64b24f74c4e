"""Predictive distributions. The blend gives the mean; a family gives the spread and the shape."""
