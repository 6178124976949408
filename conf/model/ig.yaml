# An agent with memory slots (stripes) that have input gates only. It learns from reward when to open them.
_target_: wmlab.models.stripes.model.StripeGating
output_gates: false
