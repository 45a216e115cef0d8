from collections.abc import Iterator
from typing import TextIO

import click

from gpucache_runtime import Device, devices, find_device
from gpucache_runtime.device import devices_of, why_missing
from gpucache_runtime.drivers.registry import drivers
from gpucache_runtime.targets import export_target
from gpucache_tools import options, output


@click.command()
@options.device
@click.option(
    "--export",
    type=click.File("w", encoding="utf-8", lazy=True),
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the starred device as a file for `precompile --target`. Without FILE, print it.",
)
@options.json
def command(device: str | None, export: TextIO | None, as_json: bool) -> None:
    """List the devices, once for each driver that sees them. A star marks the one that models run on.

    Below them it says why a driver has no device or cannot compile, and what to install. With --json, that goes
    to standard error.
    """
    if export:
        click.echo(export_target(find_device(device)), export)
        return
    try:
        _list(find_device(device), as_json)
    finally:  # The advice is most needed where there is no device, so it comes before that error.
        say = output.note if as_json else output.line
        for advice in _advice():
            say(advice)


def _list(chosen: Device, as_json: bool) -> None:
    if as_json:
        output.print_json([_facts(number, each, each is chosen) for number, each in enumerate(devices())])
    else:
        rows = [_row(number, each, each is chosen) for number, each in enumerate(devices())]
        output.table([">", "Device", "Kind", ">Units", ">Memory", "Driver"], rows)


def _advice() -> Iterator[str]:
    for name, driver in drivers().items():
        obstacles = (each.compiler.obstacle(each.adapter) for each in devices_of(driver))
        yield from (f"{name}: {why}" for why in dict.fromkeys([why_missing(driver), *obstacles]) if why)


def _facts(number: int, device: Device, chosen: bool) -> dict[str, object]:
    names = {"driver": device.driver.name, "uuid": device.adapter.uuid}
    names["cannot_compile"] = device.compiler.obstacle(device.adapter)
    return {"number": number, "chosen": chosen, **names, **vars(device.info)}


def _row(number: int, device: Device, chosen: bool) -> list[object]:
    identity, limits = device.info.identity, device.info.limits
    hardware = ["GPU" if limits.gpu else "CPU", limits.compute_units, output.size(limits.global_memory)]
    driver = f"{device.driver.name}: {identity.platform_name} {identity.driver_version}"
    return [f"{'*' if chosen else ''} {number}", identity.device_name, *hardware, driver]
