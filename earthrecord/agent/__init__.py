"""The runner and what it needs. Inspect is slow to import, so only `runner` and its parts do."""
