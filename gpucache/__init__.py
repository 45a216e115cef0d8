"""Compile a .tflite model for a GPU once, then start from a cache with nothing compiled.

Names are imported on first use, so a process pays only for what it calls, and importing starts no driver.
"""

from typing import TYPE_CHECKING

from gpucache.version import __version__ as __version__
from gpucache_runtime.exports import LazyExports

if TYPE_CHECKING:
    from gpucache.api.convert import convert as convert, load_converter as load_converter
    from gpucache.api.custom_op import CustomOp as CustomOp
    from gpucache.api.load import load as load
    from gpucache.api.model import Model as Model
    from gpucache.api.report import Report as Report
    from gpucache.api.requests import explain as explain, precompile as precompile
    from gpucache.cache.admin.cache import Cache as Cache
    from gpucache.cache.remote.signing import keygen as keygen
    from gpucache.containers.tokenizers import read_tokenizer as read_tokenizer
    from gpucache.dims import Dim as Dim
    from gpucache.errors import (
        CacheError as CacheError,
        CacheMiss as CacheMiss,
        CacheWarning as CacheWarning,
        ModelError as ModelError,
        OptionError as OptionError,
        UnsupportedError as UnsupportedError,
    )
    from gpucache.interpreter import Interpreter as Interpreter
    from gpucache_runtime import (
        Arena as Arena,
        DeviceError as DeviceError,
        DeviceTensor as DeviceTensor,
        InputError as InputError,
        devices as devices,
    )
    from gpucache_schema import DecodeError as DecodeError, Error as Error

_MODULES = {
    "gpucache.api.convert": ("convert", "load_converter"),
    "gpucache.api.custom_op": ("CustomOp",),
    "gpucache.api.load": ("load",),
    "gpucache.api.model": ("Model",),
    "gpucache.api.report": ("Report",),
    "gpucache.api.requests": ("explain", "precompile"),
    "gpucache.cache.admin.cache": ("Cache",),
    "gpucache.cache.remote.signing": ("keygen",),
    "gpucache.containers.tokenizers": ("read_tokenizer",),
    "gpucache.dims": ("Dim",),
    "gpucache.errors": ("CacheError", "CacheMiss", "CacheWarning", "ModelError", "OptionError", "UnsupportedError"),
    "gpucache.interpreter": ("Interpreter",),
    "gpucache_runtime": ("Arena", "DeviceError", "DeviceTensor", "InputError", "devices"),
    "gpucache_schema": ("DecodeError", "Error"),
}
_exports = LazyExports(__name__, _MODULES, subpackages=("compiled_model", "interpreter"))
__all__ = _exports.names()
__getattr__, __dir__ = _exports.get, _exports.names
