"""`study`: from a run directory and a participant sheet to tested results."""
