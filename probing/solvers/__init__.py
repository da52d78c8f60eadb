"""The optimisers that probes are fitted with."""
