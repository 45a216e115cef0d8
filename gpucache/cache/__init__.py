"""Keeps compiled models: keys, the SQLite store, its upkeep and the remote tier.

What a hit uses reads with the standard library. `writer`, `remote` and `signing` need more, and are imported on use.
"""
