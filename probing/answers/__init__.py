"""Reading and scoring a model's answers."""
