"""The root of gpucache's errors, and those of the format."""


class Error(Exception):
    """Every error that gpucache raises on purpose. The message names the cause and, where there is one, the fix."""


class DecodeError(Error):
    """The bytes are not an intact, consistent gpucache descriptor."""


class NewerFormatError(DecodeError):
    """The bytes were written by a later gpucache."""
