# Incremental reinforcement learning (RL), combined with a working memory (WM) that is limited and decays.
_target_: wmlab.models.learning.collins.RLWM
