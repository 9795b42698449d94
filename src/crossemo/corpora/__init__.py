"""Directories, tables and manifests to a `Corpus`."""
