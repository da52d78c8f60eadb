"""Checkpoints as people save them: their files, adapters, processors and quantisation."""
