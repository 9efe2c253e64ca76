"""The ways to start a sandbox. Each is a module with a function `launch`."""
