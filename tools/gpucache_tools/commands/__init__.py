"""One command a file. Each defines a click command named `command`; `import_.py` is the command `import`."""
