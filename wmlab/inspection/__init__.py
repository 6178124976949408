"""Looking inside trained networks, from Python and by `wmlab inspect`."""
