"""From stored measurements to scores."""
