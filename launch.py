"""The Hydra entry point: `python launch.py --help`."""

from diagram_probe.pipeline.cli import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
