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
    rows = [
        [
            f"{'*' * star} {number}",
            info.identity.device_name,
            "GPU" if info.limits.gpu else "CPU",
            info.limits.compute_units,
            output.size(info.limits.global_memory),
            f"{info.identity.platform_name} {info.identity.driver_version}",
        ]
        for number, star, info in found
    ]
    output.table([">", "Device", "Kind", ">Units", ">Memory", "Driver"], rows)
