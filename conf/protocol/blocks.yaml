# Let an agent do blocks of the task rlwm, and measure its behaviour as a participant's is measured.
_target_: wmlab.protocols.blocks.Blocks
