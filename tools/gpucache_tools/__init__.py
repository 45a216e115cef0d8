"""The `gpucache` command. Nothing here is a public Python interface."""
