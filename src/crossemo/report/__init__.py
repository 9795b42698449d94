"""Results to self-contained pages and to tables for papers."""
