"""The built-in worlds, written with the public API only."""
