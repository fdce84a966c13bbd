"""The mathematics of finding objects. It knows nothing of models, files or networks."""
