"""What the tests share: outside data, servers on loopback, and small benchmarks."""
