"""What the compiler knows of the device and of the precision and storage that were asked for."""

from dataclasses import dataclass

from gpucache_schema import DeviceLimits, Language


@dataclass(frozen=True)
class Target:
    language: Language
    limits: DeviceLimits
    features: frozenset[str] = frozenset()
    """What kernels may use beyond the standard: half_arithmetic, image_3d_writes, ptx, mma, wgmma, overlap,
    and routines. Vulkan's are those of its DeviceLimits."""
    precision: str = "fp32"
    storage: str = "auto"

    @property
    def gpu(self) -> bool:
        """Whether it takes a GPU's kernels. Those for a CPU exist in OpenCL C alone."""
        return self.limits.gpu or self.language is not Language.OPENCL_C

    @property
    def overlaps(self) -> bool:
        """Whether a kernel may start before the one before it has ended."""
        return self.gpu and "overlap" in self.features

    @property
    def has_routines(self) -> bool:
        """Whether kernels can be functions that a dispatcher calls."""
        return not self.gpu and "routines" in self.features

    @property
    def half(self) -> bool:
        """Whether float tensors and weights are stored as halves."""
        return self.precision != "fp32"

    @property
    def multiplies_halves(self) -> bool:
        """Whether products of floats can run on matrix units."""
        return self.half and "mma" in self.features

    @property
    def group_size(self) -> int:
        """The most work items that a kernel here puts in a group: a power of two."""
        return min(256, 1 << (self.limits.work_group_size.bit_length() - 1)) if self.gpu else 1

    @property
    def local_memory(self) -> int:
        """The bytes that a kernel may declare. Drivers keep a few for themselves."""
        return min(self.limits.local_memory - 256, 1 << 18)

    @property
    def vector_width(self) -> int:
        """Floats in one register of a CPU, or in one load of a GPU."""
        return min(max(self.limits.vector_width, 4), 16) if not self.gpu else 4

    def cpu_items(self, work: int) -> int:
        """How many work items should share `work` simple operations on a CPU. With several each, cores even out."""
        return max(1, min(work >> 13, 8 * self.limits.compute_units))
