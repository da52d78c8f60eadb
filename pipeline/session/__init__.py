"""A loaded model, and the memory that it may use. Nothing here knows of jobs."""
