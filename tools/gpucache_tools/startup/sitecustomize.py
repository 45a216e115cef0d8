"""`gpucache exec` puts this folder on PYTHONPATH, so that each Python that the program starts runs this first."""

import importlib.util
import json
import os
import sys


def install() -> None:
    from gpucache.interpreter.installing import install_unchecked

    options = json.loads(os.environ["GPUCACHE_EXEC"])
    if options.pop("verbose", False):
        import logging

        handler, logger = logging.StreamHandler(), logging.getLogger("gpucache")
        handler.setFormatter(logging.Formatter("gpucache: %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    install_unchecked(options)


def run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    own = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, own)


sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
if "GPUCACHE_EXEC" in os.environ and importlib.util.find_spec("gpucache"):  # Another Python may lack it.
    install()
run_the_hidden_one()
