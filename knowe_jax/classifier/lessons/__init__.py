"""A lesson goes one way: `plan`, then `lesson`, then `learning`, then `review`."""
