"""The report's chapters. Each file has one topic's figures and tables."""
