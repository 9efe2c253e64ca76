"""The baselines' analysis, as it runs in the sandbox.

These modules are joined into one script. So they import only the standard library, numpy, rasterio
and names from each other (`from .module import name`), and no two may define the same name.
"""
