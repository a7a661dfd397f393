"""snug beside its peers, on the same data and threads. Run it with `make bench`."""
