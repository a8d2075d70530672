"""The helpers and example models that the tests and the benchmarks share."""
