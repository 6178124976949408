# The slots-plus-averaging model of visual memory, in which an item with several slots is recalled more precisely.
_target_: wmlab.models.visual.slots.SlotsAveraging
