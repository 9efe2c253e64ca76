"""benchmark.yaml and its sheet of questions, read and checked."""
