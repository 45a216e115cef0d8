"""One folder for each driver. The rest of gpucache finds them in `registry`, and uses them through `protocol`."""
