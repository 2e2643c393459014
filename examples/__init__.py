"""Programs to run and to read. The tests and benchmarks import their models from here."""
