# Let a model sort cards for a number of rounds. The rule changes after each round.
_target_: wmlab.protocols.rounds.Rounds
