"""One driver for each kind of scenario, which plays it through an adapter."""
