# Train one network on several tasks at once, then test it on each.
_target_: wmlab.protocols.several_tasks.SeveralTasks
