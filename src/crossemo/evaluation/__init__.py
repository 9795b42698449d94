"""Which clips train, adapt and test, and how predictions are scored."""
