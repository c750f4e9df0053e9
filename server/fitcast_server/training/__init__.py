"""The one epoch loop, and what it is configured with. `loop` and `kernel` import TensorFlow."""
