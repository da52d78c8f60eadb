"""What a model replies, and how likely it finds each choice."""
