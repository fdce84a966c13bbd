"""The API for people with photos: fit, teach, predict."""
