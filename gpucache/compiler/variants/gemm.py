"""Chooses among the families of products."""

import functools

from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.target import Target
from gpucache.compiler.variants import gemm_cpu, gemm_gpu, gemm_mma, gemm_wgmma, matrix_units
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant, shortlist


def variants(job: Job, target: Target) -> list[Variant]:
    p = Product.of(job, target)
    if not target.gpu:
        return gemm_cpu.variants(p, target)
    if matrix_units.can_run(p, job, target) and matrix_units.fills(p.m, p.k):
        return _on_matrix_units(p, matrix_units.copies_rows(p, job), target) or gemm_gpu.variants(p, target)
    return gemm_gpu.variants(p, target)


@functools.lru_cache(maxsize=256)
def _on_matrix_units(p: Product, copies: bool, target: Target) -> list[Variant]:
    """Remembered, as ranking them is slow and layers repeat."""
    units = target.limits.compute_units
    found: list[gemm_mma.MmaGemm | gemm_wgmma.WgmmaGemm] = [*gemm_mma.candidates(p, target)]
    if copies and p.constant and "wgmma" in target.features:
        found += (x for x in gemm_wgmma.candidates(p, units) if x.threads <= target.limits.work_group_size)
    return [*shortlist(found, p, lambda variant, at: variant.cost(at, units, copies))]
