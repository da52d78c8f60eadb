"""What figures and tables are built from."""
