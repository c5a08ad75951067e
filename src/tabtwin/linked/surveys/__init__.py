"""A survey's design in its twin: new clusters, and calibrated weights. It works on drawn rows, of any method."""
