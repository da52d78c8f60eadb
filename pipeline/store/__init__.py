"""The results folder: what is kept there, under which key, and how it is written and checked."""
