# The ideal observer for card sorting, which infers the rule by exact Bayesian updating.
_target_: wmlab.models.ideal.IdealObserver
