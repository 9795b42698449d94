"""Every corpus, feature set and method under one protocol."""
