"""A site's outline, from the vector files that people keep."""
