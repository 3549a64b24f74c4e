"""The Processing provider. Nothing here imports torch: the worker process does the modelling."""
