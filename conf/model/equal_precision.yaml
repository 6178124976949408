# The equal-precision model of visual memory, in which all items get the same amount of a continuous resource.
_target_: wmlab.models.visual.resources.EqualPrecision
