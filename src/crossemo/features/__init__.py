"""Clips to vectors: the feature sets, their extractors and the cache."""
