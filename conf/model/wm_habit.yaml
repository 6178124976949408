# A working memory that is limited and decays, combined with a habit of repeating choices whatever their reward.
_target_: wmlab.models.learning.collins.WMHabit
