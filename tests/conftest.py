import os

# The arrays here are small, and test processes run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
