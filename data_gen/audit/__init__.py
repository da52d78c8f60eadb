"""What can be scored on a dataset without answering its question."""
