"""New binaries from a model's stored source or SPIR-V. Kernels, tuning and weights stay as they are."""

from dataclasses import replace

from gpucache.build.memo import Memo
from gpucache_runtime import Device, DeviceError
from gpucache_schema import CompiledModel, DeviceLimits, Storage


def without_binaries(model: CompiledModel) -> CompiledModel:
    return replace(model, programs=tuple(program.without_binary() for program in model.programs))


def rebuilt(model: CompiledModel, device: Device, memo: Memo) -> tuple[CompiledModel, int]:
    """The model for `device`, and the number of kernels compiled. Raises DeviceError if it does not suit the device."""
    from gpucache.build.binaries import with_binaries
    from gpucache.build.workers import Workers

    check_fit(model, device)
    with Workers(device) as workers:
        return with_binaries(model, workers, memo)


def check_fit(model: CompiledModel, device: Device) -> None:
    """Raises DeviceError for what building would not show. That checks work groups and local memory."""
    if fault := device.compiler.misfit(device.adapter, model) or _misfit(model, device.info.limits):
        made_for = model.device.identity.device_name
        raise DeviceError(f"it was made for {made_for}, and {fault}; precompile it again for {device}")
    obstacle = device.compiler.obstacle(device.adapter)
    if obstacle and not all(device.compiler.lasting(program).binary for program in model.programs):
        raise DeviceError(obstacle)


def _misfit(model: CompiledModel, new: DeviceLimits) -> str | None:
    old = model.device.limits
    if old.gpu != new.gpu:
        return f"its kernels do not suit a {'GPU' if new.gpu else 'CPU device'}"
    if any(region.offset % new.alignment for region in model.regions):
        return "its memory plan is not aligned for this device"
    images = any(tensor.descriptor.storage is not Storage.BUFFER for tensor in model.tensors)
    if images and any(ours < theirs for ours, theirs in zip(_image_limits(new), _image_limits(old), strict=False)):
        return "this device's images are smaller"
    return None


def _image_limits(limits: DeviceLimits) -> tuple[int, ...]:
    return limits.image_buffer_size, *limits.image_2d_size, *limits.image_3d_size, limits.image_array_size
