"""From what callers hold (arrays, lists, dicts and data frames) to tables."""
