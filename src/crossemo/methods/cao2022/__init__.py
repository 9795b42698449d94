"""Hessian subspace learning and information-theoretic adaptation (Cao et al. 2022)."""
