# Let an agent do blocks of the task rlwm, and give it the same behavioural measures as a participant.
_target_: wmlab.protocols.blocks.Blocks
