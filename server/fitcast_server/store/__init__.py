"""Models, runs and datasets at rest."""
