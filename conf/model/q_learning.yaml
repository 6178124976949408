# Q-learning: incremental learning from reward, with no working memory.
_target_: wmlab.models.learning.collins.QLearning
