"""The members of the blend. Each is a setting of the solve in `solve.py`."""
