# wmlab's variant of n-task learning, which keeps a probability for each abstract task representation (ATR).
_target_: wmlab.models.ntask.belief.BeliefLearning
