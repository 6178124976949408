# Train on newly generated trials, test on others, and then probe at other loads, such as longer delays.
_target_: wmlab.protocols.load_probe.LoadProbe
