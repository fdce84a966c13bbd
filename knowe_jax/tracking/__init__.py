"""Following boxes through a video. It knows nothing of models, files or classes."""
