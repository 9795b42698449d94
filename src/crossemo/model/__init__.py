"""A feature set joined to a fitted method, and the file that holds them."""
