"""The tables of each page under docs/findings/, in a module of the same name."""
