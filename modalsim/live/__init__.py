"""The live view: a model in the browser, on Mesa's SolaraViz."""
