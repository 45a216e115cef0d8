"""Chooses each kernel's variant: as an earlier search found, by timing, or by the rules."""

from gpucache.compiler.tuning.search import choose_kernels

__all__ = ["choose_kernels"]
