# Let an agent learn in an environment for a number of episodes, and score it on the last tenth of them.
_target_: wmlab.protocols.episodes.Episodes
