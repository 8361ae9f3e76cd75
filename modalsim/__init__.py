"""Senses that teach each other without labels, on Mesa."""

import lazy_loader

# The names stand in __init__.pyi and load on first use, so `modalsim --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
