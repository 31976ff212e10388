"""A file as a table for the command: its cells, the kind of each column, and what is left out."""
