"""Where training runs: one module for each family of `training.strategy`. Importing this needs no TensorFlow."""
