"""Variants of one forward pass, for the instruments that patch states or block attention."""
