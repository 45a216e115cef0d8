import click

from gpucache_runtime import devices, find_device
from gpucache_tools import options, output


@click.command()
@options.device
@options.json
def command(device: str | None, as_json: bool) -> None:
    """List the devices. A star marks the one that models run on."""
    chosen = find_device(device)
    found = [(number, each is chosen, each.info) for number, each in enumerate(devices())]
    if as_json:
        output.print_json([{"number": number, "chosen": star, **vars(info)} for number, star, info in found])
        return
    rows = []
    for number, star, info in found:
        identity, limits = info.identity, info.limits
        hardware = ["GPU" if limits.gpu else "CPU", limits.compute_units, output.size(limits.global_memory)]
        driver = f"{identity.platform_name} {identity.driver_version}"
        rows.append([f"{'*' if star else ''} {number}", identity.device_name, *hardware, driver])
    output.table([">", "Device", "Kind", ">Units", ">Memory", "Driver"], rows)
