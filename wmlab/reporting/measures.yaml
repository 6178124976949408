# What each built-in measure means, by its label, for the report's list of terms. It is kept apart from the measures'
# declarations so that it also serves results that were stored earlier. A measure's own `meaning` is shown as well.
# A label is looked up without the name of a task before it ("n_back: ") and without a unit after it (", degrees").

# Networks
Test MSE: The mean squared error (MSE) of the responses, on test trials that were not used in training.
Test accuracy: The proportion of correct responses, on test trials that were not used in training.
Test loss: The mean of the task's loss function, on test trials that were not used in training.
Test cross-entropy: &cross_entropy >-
  Minus the natural logarithm of the probability that the model gave to the correct response, averaged over the test
  trials. Lower is better.
Validation MSE: The mean squared error (MSE) of the responses, on validation trials that were not used in training.
Validation accuracy: &validation_accuracy The proportion of correct responses on the validation trials.
Validation loss: &validation_loss The error that training minimises, measured on validation trials. Lower is better.
Validation cross-entropy: Minus the mean natural logarithm of the probability given to the correct response.
Training loss: The error that training minimises, averaged over the training trials of one epoch. Lower is better.
Training accuracy: The proportion of correct responses on the material that was used in training.
Accuracy: &accuracy The proportion of correct responses.
Epochs trained: The number of epochs for which a member trained. An epoch is a fixed number of training trials.
epochs_to_criterion: The number of epochs that a member needed to meet the criterion of learning.
Proportion that learned: &learned The proportion of members that met the criterion of learning.
Stages passed: The number of stages of the curriculum that a member completed. Each stage is harder than the last.
Proportion that passed every stage: The proportion of members that completed the whole curriculum.
Stage of the curriculum: The stage of the curriculum on which a member was training.

# One network on several tasks
MSE: >-
  The mean squared error (MSE) of the responses, on test trials that were not used in training. Where the response is
  a colour, it is the error of the cosine and the sine of that colour's angle.
accuracy: *accuracy
loss: The mean of the task's loss function, on test trials that were not used in training.
cross-entropy: *cross_entropy
share that learned: *learned
validation accuracy: *validation_accuracy
validation loss: *validation_loss
Tasks learned: The number of tasks on which a member met the criterion of learning.
Mean of the tasks' losses: The test loss, averaged over the tasks. Lower is better.
Mean training loss of the tasks: The error that training minimises, averaged over the tasks. Lower is better.
Mean validation loss of the tasks: The loss on validation trials, averaged over the tasks. Lower is better.

# Behaviour
Absolute error: The angle between the response and the correct value, averaged over trials.
Signed error: The response minus the correct value, averaged over trials. It is near 0 unless responses are biased.
Proportion of responses: The proportion of responses whose error falls in one bin of the histogram.
Proportion above chance: >-
  The proportion of responses at one distance from a non-target (an item that was shown but not asked for), minus the
  proportion that would fall there if the non-targets had no effect. Positive distances are towards the target, so
  responses that blend a non-target with the target would make a bump to the right of 0.
Concentration: The precision of the responses that are not guesses, in a mixture model. Higher is more precise.
Standard deviation: The spread of the responses that are not guesses, in a mixture model.
Proportion of target reports: The proportion of responses that a mixture model attributes to the item that was asked for.
Proportion of swaps: The proportion of responses that a mixture model attributes to one of the other items.
Proportion of guesses: The proportion of responses that a mixture model attributes to random guessing.
Items held: Cowan's K, which is set size × (hit rate − false-alarm rate).
d′: >-
  Sensitivity, which is the z score of the hit rate minus the z score of the false-alarm rate. Zero is chance. Half a
  yes and half a no are added to the responses behind each rate. Perfect performance therefore gives a finite d′,
  which grows with the number of trials.
Proportion of errors: The proportion of wrong responses.
Proportion correct: *accuracy
Right in place: The proportion of items that were recalled in their correct position in the list.
AX errors: The proportion of errors on pairs of an A and then an X, where the correct response is yes.
AY errors: The proportion of errors on pairs of an A and then a letter other than X, where the correct response is no.
BX errors: The proportion of errors on pairs of a letter other than A and then an X, where the correct response is no.
BY errors: The proportion of errors on pairs with neither the A nor the X, where the correct response is no.
Avoidance of earlier errors: >-
  Each picture has two wrong keys. At each error, wmlab counts the earlier presses of each for this picture, and
  subtracts the count of the key just pressed from the count of the other key. The mean of these differences is
  positive if earlier errors are remembered and avoided.
Trials: The number of trials that one person did in one condition.
Missed responses: The number of a person's trials that have no response.

# Learning from reward
Return: The sum of the rewards in one episode.
Return of an episode: The sum of the rewards in one episode.
Reward per step: &reward The mean reward per step.
Steps per episode: &steps The mean length of an episode, in steps.
Proportion of errors over all of training: The proportion of wrong responses, from the first training trial to the last.
experience: How much a member played before it was tested.

# Card sorting, and the agents that do it
Errors per round: &errors >-
  The mean number of wrong sorts in a round, which is the run of trials for which one sorting rule holds.
Errors: The number of wrong responses.
Errors in all: The number of wrong sorts in the whole run.
Proportion of errors that follow the previous rule: The proportion of errors that were perseverative, after a change of rule.
Proportion of choices on the rule: The proportion of cards that were sorted by the rule in force.
Accuracy on the old rules: The accuracy in the first eighth of a phase, on the rules that the previous phase also had.
ATRs at the end: >-
  The number of abstract task representations (ATRs) that the agent has at the end. An ATR is the agent's internal
  label for one task or rule.
Lowest ATR value: The lowest reward that the agent expects under any of its abstract task representations (ATRs).
Switches of ATR: The number of times that the agent changed its abstract task representation (ATR).
Proportion of stripes that store one role: >-
  The proportion of stripes (gated slots of working memory) that store the word of exactly one role in the sentence.
Proportion of times that the gate opens: The proportion of recent showings of a symbol at which a stripe's gate opened.

# The same measures, as earlier versions stored their labels
Reward a step: *reward
Steps an episode: *steps
Errors a round: *errors

# Inside the networks
Proportion of variance in two components: The proportion of the state's variance in its first two principal components.
Forget gate of the memory units: >-
  The forget gate when the response is due, in the five units whose memory covaries most with the target. At 1 the
  memory is kept, and at 0 it is erased.
Proportion of searches that came to rest: >-
  A search starts from the state in one trial, and looks for a nearby state that changes as little as possible from
  one step to the next. The search has come to rest if it has found a fixed point, or has stopped finding slower
  states. A search that has not come to rest may still have reached a slow point.
Proportion of searches that ended at a slow point: A slow point is a state that moves by less than 0.01 in one step.
Proportion of searches that ended at a fixed point: A fixed point is a state that moves by less than 1e-9 in one step.
Proportion of fixed points that are unstable: A fixed point is unstable if some small disturbance of it grows.
Slowest time constant at the stable fixed points: >-
  The number of steps in which the most persistent disturbance of a stable fixed point decays by a factor of e.
Decoding at the last recorded step (R² or accuracy): >-
  How well a linear decoder reads the target from the last recorded state: as R² if the target is a number, and as
  accuracy if it is a class. In some tasks the recording goes on long after the response, to show how long the memory
  lasts.
Speed where the searches ended: The median distance that the state moves in one step, at the end of a search.
Speed of the trial-averaged state at the response: How far the mean state over trials moves in the step of the response.
Error of the output at the slow points: How far the output at a slow point is from the target of the search's trial.
Drift of the output (mean over trials): How far the mean output moves in each step after the response was due.
Drift of the output (standard deviation over trials): >-
  The standard deviation, over trials, of how far the output moves in each step after the response was due.
