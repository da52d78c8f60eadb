"""How many images fit in a batch, and where tensors are held."""
