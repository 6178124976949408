# The RLWM model: incremental learning from reward, combined with a working memory that is limited and decays.
_target_: wmlab.models.learning.collins.RLWM
