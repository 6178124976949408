# Train on generated trials, test on new trials of that kind, and then probe at other loads, such as longer delays.
_target_: wmlab.protocols.load_probe.LoadProbe
