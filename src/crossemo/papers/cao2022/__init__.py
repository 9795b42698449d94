"""Cao et al. 2022: cross-corpus recognition by subspace learning and domain adaptation."""
