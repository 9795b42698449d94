"""Decoding files, streams and arrays to 16 kHz mono, and normalising the result."""
