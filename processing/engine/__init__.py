"""The Python that runs the model: finding it, installing it, and talking to it."""
