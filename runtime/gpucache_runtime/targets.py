"""Devices that need not be here to be compiled for: those with a name, and those that a file describes."""

import json
import os
from dataclasses import asdict, fields
from typing import Any, TypeVar, get_args

from gpucache_runtime.device import Device, devices_of
from gpucache_runtime.drivers.absent import AbsentAdapter
from gpucache_runtime.drivers.protocol import Driver
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.errors import DeviceError
from gpucache_schema import DeviceIdentity, DeviceInfo, DeviceLimits

FILE_FORMAT = 1
MAX_FILE_SIZE = 1 << 16

T = TypeVar("T", DeviceIdentity, DeviceLimits)


def export_target(device: Device) -> str:
    """The text of a file that `find_target` takes."""
    return json.dumps({"gpucache_target": FILE_FORMAT, "driver": device.driver.name, **asdict(device.info)}, indent=2)


def find_target(spec: str | os.PathLike[str]) -> Device:
    """For a name such as "sm_87", or the path of an exported device. A name starts no driver."""
    named = {name: (driver, info) for driver in drivers().values() for name, info in driver.named_targets().items()}
    text = os.fspath(spec)
    if found := named.get(text.strip().lower()):
        return absent_device(*found)
    if not os.path.isfile(text):
        raise DeviceError(
            f"the target {text!r} is neither a file from `gpucache devices --export` nor one of {', '.join(named)}"
        )
    driver, info = _read(text)
    return _present_device(driver, info, text) if driver.compiler.needs_device else absent_device(driver, info)


def absent_device(driver: Driver, info: DeviceInfo) -> Device:
    return Device(AbsentAdapter(driver, info), info)


def _present_device(driver: Driver, info: DeviceInfo, path: str) -> Device:
    here = devices_of(driver)
    for device in here:
        if device.info.identity == info.identity:
            return device
    raise DeviceError(
        f"{path} describes {absent_device(driver, info)}, and only the device itself compiles for {driver.name}; "
        f"precompile on a machine that has it, as this one has {'; '.join(map(str, here)) or 'no such device'}"
    )


def _read(path: str) -> tuple[Driver, DeviceInfo]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
        if len(data) > MAX_FILE_SIZE:
            raise ValueError(f"it is larger than {MAX_FILE_SIZE} bytes")
        target = json.loads(data)
        if target["gpucache_target"] != FILE_FORMAT or target["driver"] not in drivers():
            raise ValueError("it was written by a newer gpucache")
        info = DeviceInfo(_record(DeviceIdentity, target["identity"]), _record(DeviceLimits, target["limits"]))
        return drivers()[target["driver"]], info
    except (LookupError, OSError, RecursionError, TypeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DeviceError(f"{path} is no target file ({fault}); write one with `gpucache devices --export`") from error


def _record(kind: type[T], given: dict[str, Any]) -> T:
    values = {}
    for field in fields(kind):
        value = given[field.name]
        if field.type in (bool, int, str):
            sound = type(value) is field.type and str(value).isprintable()
        else:
            value = tuple(value)
            sound = all(type(item) is get_args(field.type)[0] and str(item).isprintable() for item in value)
        if not sound:
            raise ValueError(f"its {field.name} is {value!r}")
        values[field.name] = value
    return kind(**values)
