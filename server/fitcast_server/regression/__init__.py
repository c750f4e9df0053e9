"""Linear models: the exact solver, gradient descent and inference."""
