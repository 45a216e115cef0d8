"""Brings a model of an earlier format into the present one. Nothing else knows what those formats left unsaid."""

from dataclasses import replace

from gpucache_schema.model import CompiledModel


def upgrade(model: CompiledModel) -> CompiledModel:
    """Format 1 had fixed sizes for the padding and the alignment, and only a program's source showed that it waits."""
    if model.object_alignment:
        return model
    programs = (replace(old, overlaps=old.overlaps or "griddepcontrol.wait" in old.source) for old in model.programs)
    return replace(model, programs=tuple(programs), padding=256, object_alignment=128)
