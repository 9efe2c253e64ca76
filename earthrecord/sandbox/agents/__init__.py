"""The coding agents that `--agent` knows by name: their table, and their copies in the cache."""
