# Train one network on several tasks at once, and then test it on each task.
_target_: wmlab.protocols.several_tasks.SeveralTasks
