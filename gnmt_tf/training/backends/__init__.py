"""One backend for each framework that can take a training step."""
