"""Changes to what the language model reads, and their controls."""
