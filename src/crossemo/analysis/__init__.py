"""Predictions to proportions and statistics."""
