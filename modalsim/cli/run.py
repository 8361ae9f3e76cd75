def environments() -> None:
    """List the environments."""
