"""The `gpucache` command. Nothing here is a public Python interface."""

__all__: list[str] = []
