"""Earlier formats, and the rules that only their models need."""
