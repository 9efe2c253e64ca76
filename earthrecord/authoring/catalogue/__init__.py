"""Fetching a site's rasters from a STAC catalogue."""
