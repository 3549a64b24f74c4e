"""The dock and the map tool. They run the registered algorithms, and hold no modelling."""
