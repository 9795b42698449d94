"""Methods that map source and target into one space, and classify there."""
