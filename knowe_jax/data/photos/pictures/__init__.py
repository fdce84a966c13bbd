"""From one file or array to pixels."""
