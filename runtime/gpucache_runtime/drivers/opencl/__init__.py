"""All that touches pyopencl."""

import os

# pyopencl's own caches would add nothing, and they fail where their folder is unusable.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
# Otherwise PoCL 7 puts barriers into inner loops, and then takes wrong branches around them.
os.environ.setdefault("POCL_FORCE_PARALLEL_OUTER_LOOP", "0")
