# The slots model of visual memory: a few items are stored with a fixed precision, and the others are guessed.
_target_: wmlab.models.visual.slots.Slots
