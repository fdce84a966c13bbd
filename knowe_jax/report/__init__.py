"""Tables, plots and the page. They read saved results only."""
