"""The queue, the workers and the log of each run."""
