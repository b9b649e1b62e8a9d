"""The parts of jobs/benchmark.py. They pin cores and read peak memory as Linux does."""
