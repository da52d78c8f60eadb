"""Vision-language models: loading, hidden states and answers."""
