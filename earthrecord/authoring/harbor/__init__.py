"""Tasks in Harbor's format, which Inspect, verifiers, OpenEnv and NeMo Gym load too."""
