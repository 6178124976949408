# What the parameters of the built-in models mean, for the report's list of terms. A model is named by its class.
Slots:
  capacity: The number of items that memory holds.
  kappa: The concentration of the errors for an item that is in memory. Higher is more precise.
  swap_rate: &swap_rate How likely each other item is to be reported by mistake, relative to the target.
SlotsAveraging:
  capacity: The number of slots, which the items share.
  precision: The precision (Fisher information) that one slot gives to an item.
  swap_rate: *swap_rate
EqualPrecision:
  precision: The precision (Fisher information) of an item at set size 1.
  power: How steeply precision falls with set size. Precision is proportional to 1 / (set size)^power.
  swap_rate: *swap_rate
VariablePrecision:
  precision: The mean precision (Fisher information) of an item at set size 1.
  power: How steeply mean precision falls with set size. Mean precision is proportional to 1 / (set size)^power.
  scale: How much precision varies between items and trials, as its variance divided by its mean.
  swap_rate: *swap_rate
ConfusabilityCompetition:
  d_prime: The memory strength (d′) of the target at set size 1.
  power: How steeply memory strength falls with set size. Strength is proportional to 1 / (set size)^power.
  width: The distance, in radians, over which the similarity of two colours falls by a factor of e.
  swap_rate: *swap_rate
QLearning: &learning
  alpha: The learning rate of the slow, incremental process.
  bias: The proportion of the usual learning that takes place after an error.
  stick: The tendency to press the same key as in the last trial.
  epsilon: The probability of pressing a key at random.
  beta: The inverse temperature. Higher values make choices less random.
RLWM: &with_working_memory
  <<: *learning
  K: The number of pictures that working memory holds.
  rho: How much choices rely on working memory, when all pictures fit in it.
  forget: How far working memory fades in one trial.
WMHabit: *with_working_memory
