"""`python -m crossemo`."""

from crossemo.cli import main

main()
