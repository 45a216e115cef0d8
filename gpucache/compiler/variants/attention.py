"""Chooses among the families of attention."""

from gpucache.compiler.schedule.jobs import Job
from gpucache.compiler.target import Target
from gpucache.compiler.variants import attention_cpu, attention_gpu, attention_mma, attention_parts
from gpucache.compiler.variants.attention_operands import Extents, extents_of
from gpucache.compiler.variants.variant import Variant


def variants(job: Job, target: Target) -> list[Variant]:
    e = extents_of(job)
    if job.group.span:
        return attention_parts.variants(e, job.group.span, target)
    aimed = Extents(job.aim(e.batch), job.aim(e.m), job.aim(e.n), e.depth, e.channels)
    if not target.gpu:
        return attention_cpu.variants(aimed, target)
    found = attention_mma.candidates(e, target) or attention_gpu.candidates(e, target)
    return [*sorted(found, key=lambda variant: variant.cost(aimed, target.limits.compute_units))]
