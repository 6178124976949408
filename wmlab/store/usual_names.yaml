# What reports call the built-in options and keys. It is data, so that it also serves the folders of earlier versions.
#
# An option has its name only in a job that built the `class` (a path below `wmlab`), with all the `settings` and none
# of those under `unless`. So a changed option, or a user's file of the same name, is shown by its setting.
# A name that starts with "the" keeps that word in a sentence, and loses it in a legend or a heading.
options:
  gating=mult:
    name: the LSTM
    class: models.networks.cells.GatedCell
    settings: {input: multiply, output: multiply, squash: tanh, forget: gated}
  gating=mult_sigmoid:
    name: the sigmoid LSTM
    class: models.networks.cells.GatedCell
    settings: {input: multiply, output: multiply, squash: sigmoid, forget: gated}
  gating=sub:
    name: the subLSTM
    class: models.networks.cells.GatedCell
    settings: {input: subtract, output: subtract, squash: sigmoid, forget: gated}
  gating=sub_fixed:
    name: the fix-subLSTM
    class: models.networks.cells.GatedCell
    settings: {input: subtract, output: subtract, squash: sigmoid, forget: fixed}
  gating=sub_input:
    name: the subtractive-input LSTM
    class: models.networks.cells.GatedCell
    settings: {input: subtract, output: multiply, squash: tanh, forget: gated}
  gating=sub_output:
    name: the subtractive-output LSTM
    class: models.networks.cells.GatedCell
    settings: {input: multiply, output: subtract, squash: tanh, forget: gated}
  gating=gru: {name: the GRU, class: models.networks.cells.GruCell}

  # A model with `before_gating` is called by its gating, after these words.
  model=rnn: {name: the recurrent network, class: models.networks.model.RecurrentModel, before_gating: ""}
  model=actor_critic:
    name: the actor-critic network
    class: models.networks.reward.model.ActorCritic
    before_gating: actor-critic
  model=rate_rnn: {name: the rate network, class: models.networks.model.RateModel}
  model=stsp: {name: the plastic rate network, class: models.networks.model.PlasticModel}
  model=ssm: {name: the state-space model, class: models.networks.modules.ssm.StateSpaceModel}
  model=transformer: {name: the transformer, class: models.networks.modules.transformer.Transformer}
  model=ig: {name: the IG model, class: models.stripes.model.StripeGating, settings: {output_gates: false}}
  model=igog:
    name: the IGOG model
    class: models.stripes.model.StripeGating
    settings: {output_gates: true, assumed_action: false}
  model=igog_aa:
    name: the IGOG-AA model
    class: models.stripes.model.StripeGating
    settings: {output_gates: true, assumed_action: true}
  model=ntl: {name: n-task learning, class: models.ntask.model.NTaskLearning, settings: {add_below: null}}
  model=ntl_dynamic: {name: dynamic n-task learning, class: models.ntask.model.NTaskLearning, unless: {add_below: null}}
  model=ntl_belief: {name: belief-based n-task learning, class: models.ntask.belief.BeliefLearning}
  model=ideal: {name: the ideal observer, class: models.ideal.IdealObserver}
  model=slots: {name: the slot model, class: models.visual.slots.Slots}
  model=slots_averaging: {name: slots plus averaging, class: models.visual.slots.SlotsAveraging}
  model=equal_precision: {name: equal precision, class: models.visual.resources.EqualPrecision}
  model=variable_precision: {name: variable precision, class: models.visual.resources.VariablePrecision}
  model=tcc: {name: TCC, class: models.visual.tcc.ConfusabilityCompetition}
  model=q_learning: {name: Q-learning, class: models.learning.collins.QLearning}
  model=rlwm: {name: RLWM, class: models.learning.collins.RLWM}
  model=wm_habit: {name: working memory plus habit, class: models.learning.collins.WMHabit}

  task=ax_cpt: {name: the AX-CPT, class: tasks.sequences.ax_cpt.AxCpt}
  task=change_detection: {name: the change-detection task, class: tasks.sequences.colour_arrays.ChangeDetection}
  task=continuous_report: {name: the continuous-report task, class: tasks.sequences.colour_arrays.ContinuousReport}
  task=delayed_match: {name: the delayed match-to-sample task, class: tasks.sequences.delayed_match.DelayedMatch}
  task=ignore_update: {name: the ignore-update task, class: tasks.sequences.ignore_update.IgnoreUpdate}
  task=n_back: {name: the n-back task, class: tasks.sequences.n_back.NBack}
  task=one_two_ax: {name: the 1-2-AX task, class: tasks.sequences.one_two_ax.OneTwoAx}
  task=orient_add: {name: the addition task, class: tasks.sequences.orientations.Orientations, unless: {updates: 1}}
  task=orient_recall: {name: the recall task, class: tasks.sequences.orientations.Orientations, settings: {updates: 1}}
  task=retro_cue: {name: the retro-cue task, class: tasks.sequences.retro_cue.RetroCue}
  task=rlwm: {name: the RLWM task, class: tasks.environments.key_learning.KeyLearning}
  task=sentence: {name: the sentence task, class: tasks.environments.sentences.SentenceTask}
  task=seq_mnist: {name: sequential MNIST, class: tasks.sequences.digits.SequentialDigits}
  task=serial_recall: {name: the serial-recall task, class: tasks.sequences.serial_recall.SerialRecall}
  task=wcst: {name: the card-sorting task, class: tasks.environments.card_sorting.CardSorting}

  protocol=standard:
    name: the standard test
    class: protocols.generalization.Generalization
    settings: {split._target_: wmlab.tasks.environments.sentence_splits.Standard}
  protocol=anticorrelation:
    name: the anticorrelation test
    class: protocols.generalization.Generalization
    settings: {split._target_: wmlab.tasks.environments.sentence_splits.Anticorrelation}
  protocol=combinatorial:
    name: the combinatorial test
    class: protocols.generalization.Generalization
    settings: {split._target_: wmlab.tasks.environments.sentence_splits.Combinatorial}
  protocol=novel_filler:
    name: the novel-filler test
    class: protocols.generalization.Generalization
    settings: {split._target_: wmlab.tasks.environments.sentence_splits.NovelFiller}

# The words for keys that hold numbers, for probes and for reference lines. A key of the task is listed without `task.`.
# `counts` is what a whole number of it counts, as in "98 distractors". `level` is any other way to write a value.
# With `task`, the words are only for the task of that class.
keys:
  distractors: {name: distractors, counts: distractor}
  updates:
    name: cued values
    counts: cued value
    axis: Cued values
    meaning: The number of values in a trial that must be remembered. If there are several, the answer is their sum.
    task: wmlab.tasks.sequences.orientations.Orientations
  strength:
    name: distractor strength
    meaning: The factor by which the distractors' values are multiplied. At 1 they are as large as the cued values.
    task: wmlab.tasks.sequences.orientations.Orientations
  optimum:
    name: optimum
    meaning: The mean number of errors per round of a player who knows the possible rules, and tries them in turn.
    task: wmlab.tasks.environments.card_sorting.CardSorting
  pairs: {name: pairs, counts: pair}
  rules: {name: rules, counts: rule}
  steps: {name: steps, counts: step}
  lesions: {name: proportion of units silenced, level: "{} of the units silenced"}
  model.atrs: {name: ATRs, counts: ATR, in_full: "the number of abstract task representations, or ATRs"}
  model.hidden: {name: hidden units, counts: hidden unit}
  model.layers: {name: layers, counts: layer}
  model.noise: {name: network noise}
  model.rank: {name: rank}
  model.stripes: {name: stripes, counts: stripe}
  train.batch_size: {name: batch size}
  train.lr: {name: learning rate}
  train.weight_decay: {name: weight decay}

# What running text calls the measures whose labels are abbreviated.
measures:
  MSE: mean squared error
  Test MSE: mean squared error
