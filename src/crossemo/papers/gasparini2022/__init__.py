"""Gasparini & Grossi 2022: sentiment in the speech of elderly and Italian speakers."""
