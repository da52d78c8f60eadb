"""Configuration, the stages of a job, and the results store."""
