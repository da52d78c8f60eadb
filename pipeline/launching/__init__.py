"""From a command to its jobs, and running them here or on a cluster."""
