"""What a front end needs of an op that its user wrote. `gpucache.CustomOp` is one."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from gpucache.compiler.ir.builder import Builder
from gpucache.compiler.ir.graph import Value
from gpucache.compiler.sizes import Shape


class CustomRule(Protocol):
    def build(
        self,
        builder: Builder,
        inputs: list[Value],
        outputs: list[tuple[np.dtype[Any], Shape]],
        options: Mapping[str, Any],
        declared_inputs: Sequence[tuple[int, ...]] | None = None,
    ) -> list[Value]:
        """Add the op to a graph. `outputs` and `declared_inputs` are the types and shapes that the file declares."""
