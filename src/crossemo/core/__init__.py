"""Infrastructure that is independent of speech: errors, files, progress and executors."""

__version__ = "0.2.0"
