"""Published weights: fetching them, and reading PyTorch's layout."""
