"""Only its UUID tells a card from its like: cloud machines put all their cards on one PCI bus."""


def uuid_text(data: bytes) -> str:
    """As nvidia-smi prints it, and as CUDA_VISIBLE_DEVICES takes it."""
    return "-".join(["GPU", *(part.hex() for part in (data[:4], data[4:6], data[6:8], data[8:10], data[10:]))])
