"""Drivers report limits that cannot be true, such as 0 compute units, and the rules compute with every one."""

from dataclasses import replace

from gpucache_schema import DeviceLimits

MAX_MEMORY = 1 << 48
MAX_TEXELS = (1 << 31) - 1
MAX_SUBGROUP = 128


def plausible(limits: DeviceLimits) -> DeviceLimits:
    """An impossible value is replaced by one that nearly every device reaches."""
    memory = _within(limits.global_memory, 1, MAX_MEMORY, otherwise=max(limits.allocation_size, 1 << 30))
    memory = min(memory, MAX_MEMORY)
    has_subgroups = 1 <= limits.subgroup_size <= MAX_SUBGROUP
    return replace(
        limits,
        compute_units=_within(limits.compute_units, 1, 4096, otherwise=8),
        vector_width=_floor_power(_within(limits.vector_width, 1, 64, otherwise=4)),
        work_group_size=_within(limits.work_group_size, 1, 1 << 16, otherwise=64),
        local_memory=_within(limits.local_memory, 1 << 10, 1 << 31, otherwise=16 << 10),
        global_memory=memory,
        allocation_size=_within(limits.allocation_size, 1, MAX_MEMORY, otherwise=max(memory // 4, 1)),
        alignment=_floor_power(2 * _within(limits.alignment, 1, 1 << 16, otherwise=4096) - 1),
        image_buffer_size=_texels(limits.image_buffer_size),
        image_2d_size=tuple(map(_texels, limits.image_2d_size)),
        image_3d_size=tuple(map(_texels, limits.image_3d_size)),
        image_array_size=_texels(limits.image_array_size),
        subgroup_size=limits.subgroup_size if has_subgroups else 0,
        matrix_shape=limits.matrix_shape if has_subgroups else (),
    )


def _within(value: int, least: int, most: int, *, otherwise: int) -> int:
    return value if least <= value <= most else otherwise


def _floor_power(value: int) -> int:
    """The largest power of two that is at most `value`."""
    return 1 << (value.bit_length() - 1)


def _texels(count: int) -> int:
    return min(max(count, 0), MAX_TEXELS)
