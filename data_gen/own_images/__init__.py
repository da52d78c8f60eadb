"""A user's own images, from their manifest to a dataset."""
