"""Regions of recordings to speech segments."""
