"""What each route takes, does and returns."""
