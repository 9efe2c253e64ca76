"""One study over the workers of a Dask cluster."""
