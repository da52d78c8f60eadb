"""What a job can be told, and the objects that its settings name."""
