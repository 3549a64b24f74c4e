"""Scores, validation and explanations of a fitted model."""
