"""Decoding, segmentation and feature extraction in one parallel, cached pass."""
