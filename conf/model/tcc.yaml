# The target confusability competition (TCC) model of visual memory, which reports the most familiar colour.
_target_: wmlab.models.visual.tcc.ConfusabilityCompetition
