"""The live view: Mesa's SolaraViz, served to this computer alone."""
