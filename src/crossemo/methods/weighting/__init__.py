"""Methods that select or weight training rows, and leave the features unchanged."""
