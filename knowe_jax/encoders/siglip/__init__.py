"""What only the SigLIP family has: checkpoints of any shape, and a tower that reads text."""
