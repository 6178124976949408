# An agent with memory slots (stripes) that have input and output gates. It learns from reward when to open them.
_target_: wmlab.models.stripes.model.StripeGating
