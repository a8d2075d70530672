"""This is the `visualizable` command. Installed launchers call `main` under this name."""

from .arguments import main

__all__ = ["main"]
