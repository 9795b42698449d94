"""Networks that are trained with PyTorch, which the `deep` extra installs."""
