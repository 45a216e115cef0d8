"""For each driver that is slow to start outside Python, a function that does it and never fails.

Its argument says whether the load is to run on that driver. If not, starting it may still help another.
"""

from gpucache_runtime.drivers.cuda import starting

STARTERS = {"cuda": starting.start}
