"""Numerical tools that know nothing of tables, targets or members."""

TINY = 1e-300  # keeps a divisor or a logarithm off zero, and changes no other double
