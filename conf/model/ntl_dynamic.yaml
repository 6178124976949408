# n-task learning that starts with one abstract task representation (ATR), and adds more as it needs them.
_target_: wmlab.models.ntask.model.NTaskLearning
atrs: 1
add_below: 0.5
