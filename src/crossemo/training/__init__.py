"""Training of the bundled model. It needs PyTorch, and is never on the prediction path."""
