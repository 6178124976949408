"""The functions that a script or a notebook calls. Those that look inside networks are in `inspection`."""
