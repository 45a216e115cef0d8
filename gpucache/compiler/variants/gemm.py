"""Chooses among the families of products."""

import functools

from gpucache.compiler.ir.primitives import FEW_ROWS
from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.target import Target
from gpucache.compiler.variants import (
    gemm_cooperative,
    gemm_cpu,
    gemm_gpu,
    gemm_mma,
    gemm_stored_cpu,
    gemm_wgmma,
    gemv_gpu,
    matrix_units,
)
from gpucache.compiler.variants.product import Product
from gpucache.compiler.variants.variant import Variant, shortlist


def variants(job: Job, target: Target) -> list[Variant]:
    p = Product.of(job, target)
    if not target.gpu:
        return (gemm_stored_cpu if p.bits else gemm_cpu).variants(p, target)
    if p.bits and p.m <= FEW_ROWS:
        return gemv_gpu.variants(job, target)
    if matrix_units.can_run(p, job, target) and matrix_units.fills(p.m, p.k):
        copies = matrix_units.copies_rows(p, job)
        hopper = copies and gemm_wgmma.can_run(p, job, target)
        return _on_matrix_units(p, copies, hopper, target) or gemm_gpu.variants(p, target)
    if gemm_cooperative.can_run(p, target):
        # The general kernel can split the depth, which a small output may gain more from.
        cooperative, general = gemm_cooperative.variants(p, target), gemm_gpu.variants(p, target)
        return [*cooperative[:4], *general[:2], *cooperative[4:]]
    return gemm_gpu.variants(p, target)


@functools.lru_cache(maxsize=256)
def _on_matrix_units(p: Product, copies: bool, hopper: bool, target: Target) -> list[Variant]:
    """Remembered, as ranking them is slow and layers repeat."""
    units = target.limits.compute_units
    found: list[gemm_mma.MmaGemm | gemm_wgmma.WgmmaGemm] = [*gemm_mma.candidates(p, target)]
    if hopper:
        found += (x for x in gemm_wgmma.candidates(p, units) if x.threads <= target.limits.work_group_size)
    return [*shortlist(found, p, lambda variant, at: variant.cost(at, units, copies))]
