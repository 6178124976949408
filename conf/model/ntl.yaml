# n-task learning: an agent that switches between a fixed number of abstract task representations (ATRs).
_target_: wmlab.models.ntask.model.NTaskLearning
