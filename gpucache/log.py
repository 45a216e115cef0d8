"""What gpucache tells the logger of its name, all at the level INFO."""

import sys


def info(message: str, *values: object) -> None:
    """A program that has not imported `logging` has no handler, and its start is spared the import."""
    if "logging" in sys.modules:
        import logging

        logging.getLogger("gpucache").info(message, *values, stacklevel=2)
