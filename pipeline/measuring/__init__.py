"""The costly results that stages ask of the model, and the passes that make them."""
