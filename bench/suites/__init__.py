"""Each module here is a suite, found by its name: `run(options)` measures and prints."""
