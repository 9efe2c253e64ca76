"""The one driver of paid work: a `Study` runs a `Work` on an executor, and loses nothing."""
