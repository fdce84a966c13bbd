"""The parts that networks share, with their fast forms for a CPU."""
