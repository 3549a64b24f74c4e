"""Model files, and the encoding that they share with messages to the worker."""
