# An agent with input and output gates on its memory slots (stripes). It responds with the word that they let out.
_target_: wmlab.models.stripes.model.StripeGating
assumed_action: true
