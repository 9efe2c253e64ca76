"""The baselines' analysis, as it runs in the sandbox.

These modules are joined into one script with the reader of `earthrecord.rasters`. So they import
only the standard library, numpy, rasterio, and names from each other and from that reader. No two
may define the same name.
"""
