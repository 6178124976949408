# The variable-precision model of visual memory, in which precision varies across items and trials.
_target_: wmlab.models.visual.resources.VariablePrecision
