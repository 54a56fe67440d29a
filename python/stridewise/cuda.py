"""Enough of torch.cuda for a script to learn that there is no GPU support."""


def is_available() -> bool:
    """False."""
    return False


def device_count() -> int:
    """0."""
    return 0
