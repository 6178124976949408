# The card: the effects on which models are scored. docs/effects.md explains each.
# A change to what is computed or judged needs a new version, as scores of two versions cannot be compared.
version: 1

# A curve is a `measure` of measures.py at each of the `levels` of the column `by`, on the trials `where` it says.
# The mean over the points of a task's `errors` is its overall error. `data` is a data set of `wmlab fetch`.
tasks:
  continuous_report:
    title: Continuous report
    phrase: continuous report
    meaning: >-
      Remember some colours, and report one of them (the target) on a colour wheel. The set size, or load, is the number
      of colours. The absolute error is the angle between the response and the target.
    data: oberauer_lin
    error_label: the mean absolute error in degrees
    curves:
      error: &recall_error
        title: Recall error
        measure: absolute_error
        by: set_size
        levels: [1, 2, 3, 4, 5, 6, 7, 8]
        x_label: Set size
        y_label: Absolute error, degrees
      guesses: {<<: *recall_error, title: Guesses, measure: guesses, y_label: Proportion of guesses}
      swaps:
        <<: *recall_error
        title: Swaps
        measure: swaps
        levels: [2, 3, 4, 5, 6, 7, 8]
        y_label: Excess responses near a non-target
      pull: {<<: *recall_error, title: Blending, measure: pull, levels: [2], y_label: "Error towards the other colour, degrees"}
    errors: {error: *recall_error}

  retro_cue:
    title: Retro-cue
    phrase: the retro-cue task
    meaning: >-
      Continuous report, with a cue during the delay. A valid cue points at the item that will be tested, an invalid cue
      points at another item, and a neutral cue points at none.
    data: oberauer17
    error_label: the mean absolute error in degrees
    curves: &cues
      valid: {<<: *recall_error, title: Valid cue, where: {cue: valid}, levels: [1, 2, 4, 6, 8]}
      neutral: {<<: *recall_error, title: Neutral cue, where: {cue: neutral}, levels: [1, 2, 4, 6, 8]}
      invalid: {<<: *recall_error, title: Invalid cue, where: {cue: invalid}, levels: [2, 4, 6, 8]}
    errors: *cues

  change_detection:
    title: Change detection
    phrase: change detection
    meaning: >-
      Remember some colours, and say whether a tested colour has changed. Cowan's K estimates the number of items held
      in memory, as set size × (hit rate − false-alarm rate).
    data: adam15
    error_label: the mean of the miss rate and the false-alarm rate
    curves:
      capacity: &capacity
        title: Capacity
        measure: capacity
        by: set_size
        levels: [2, 3, 4, 5, 6]
        x_label: Set size
        y_label: Items held, K
    errors:
      error: {<<: *capacity, measure: balanced_errors, y_label: Proportion of errors}

  n_back:
    title: n-back
    phrase: the n-back task
    meaning: >-
      See a stream of items, and say whether each is the same as the item n steps before. A hit is a yes to a match, and
      a false alarm is a yes to any other item.
    data: cogirt
    error_label: the mean of the miss rate and the false-alarm rate
    curves:
      discrimination: &discrimination
        title: n-back
        measure: discrimination
        by: n
        levels: [1, 2, 3, 4]
        x_label: n
        y_label: Hit rate minus false-alarm rate
    errors:
      error: {<<: *discrimination, measure: balanced_errors, y_label: Proportion of errors}

  ax_cpt:
    title: AX-CPT
    phrase: AX-CPT
    meaning: >-
      The AX continuous performance task. See pairs of letters, and say yes only to an X that follows an A. B stands for
      any first letter but A, and Y for any second letter but X.
    data: dmcc55b
    error_label: the mean proportion of errors over the four types of pair
    curves: &pairs
      errors:
        title: AX-CPT errors
        measure: errors
        by: type
        levels: [AX, AY, BX, BY]
        x_label: Pair of letters
        y_label: Proportion of errors
    errors: *pairs

  serial_recall:
    title: Serial recall
    phrase: serial recall
    meaning: >-
      Remember a list, and repeat it in order. An item is correct if it is recalled in its own position.
    data: pavlov2022
    error_label: the proportion of items that are not recalled in their position
    curves:
      position:
        title: Serial position
        measure: accuracy
        by: position
        where: {length: 9}
        levels: [1, 2, 3, 4, 5, 6, 7, 8, 9]
        x_label: Position in a list of 9
        y_label: Proportion correct
      length: &length
        title: List length
        measure: accuracy
        by: length
        levels: [5, 9, 13]
        x_label: List length
        y_label: Proportion correct
    errors:
      error: {<<: *length, measure: errors, y_label: Proportion of errors}

  rlwm:
    title: Learning keys for pictures
    phrase: the key-learning task
    meaning: >-
      Learn by trial and error which of three keys is right for each picture. This is the key-learning task, which is
      also called the RLWM task (task=rlwm). The set size is the number of pictures in a block.
    data: cf12
    error_label: the proportion of wrong keys at a picture's first nine showings
    curves:
      third_showing: &third_showing
        title: Early learning
        measure: third_showing
        by: set_size
        levels: [2, 3, 4, 5, 6]
        x_label: Set size
        y_label: Correct at the third showing
      avoidance: {<<: *third_showing, title: Error avoidance, measure: avoidance, y_label: Avoidance of earlier errors}
    errors:
      error: {<<: *third_showing, measure: wrong_keys, y_label: Proportion of errors}

# An effect is the mean over the points `plus`, minus the mean over the points `minus`. Its `margin` is half of people's
# mean unless it is stated. `more` and `less` say what a model does that lies above or below people.
# A match counts only if the model's effect `needs_above_zero` is clearly above zero, and if its effect `needs_alike`
# does not differ from people's. Clearly means that the whole interval is above that effect's `negligible` size.
effects:
  load:
    title: Error rises with load
    task: continuous_report
    contrast: the absolute error at set size 8 minus that at set size 1
    meaning: >-
      It is positive if recall gets worse with more items.
    plus: {error: [8]}
    minus: {error: [1]}
    negligible: 5
    unit: °
    digits: 1
    more: loses more precision with load
    less: loses less precision with load
  guesses:
    title: Guesses rise with load
    task: continuous_report
    contrast: the proportion of guesses at set size 6 minus that at set size 1
    meaning: >-
      To estimate the proportion of guesses, wmlab counts the responses that are over 45° from every item. It divides
      that count by the count that would be expected if every response were a guess.
    plus: {guesses: [6]}
    minus: {guesses: [1]}
    more: turns to guessing more as the load rises
    less: turns to guessing less as the load rises
  swaps:
    title: Swaps
    task: continuous_report
    contrast: the proportion of responses near a non-target minus the proportion expected by chance, at set sizes 3 to 8
    meaning: >-
      A non-target is an item that was shown but not asked for, and near means within 20°. Chance is estimated from the
      responses near the colour that lies equally far from the target on the other side.
    plus: {swaps: [3, 4, 5, 6, 7, 8]}
    digits: 3
    needs_alike: no_blending
    more: responds near a non-target more often
    less: responds near a non-target less often
  no_blending:
    title: No blending
    task: continuous_report
    contrast: the median error towards the other colour at set size 2
    meaning: >-
      It is near zero if the two colours are kept apart in memory, and positive if they are blended.
    plus: {pull: [2]}
    margin: 10
    unit: °
    digits: 1
    needs_above_zero: load
    more: is pulled more towards the other colour
    less: is pushed further away from the other colour
  retro_cue:
    title: Retro-cue effect
    task: retro_cue
    contrast: the absolute error after an invalid cue minus that after a valid cue, at set sizes 2, 4, 6 and 8
    meaning: >-
      It is positive if a cue during the delay helps the item that it points at.
    plus: {invalid: [2, 4, 6, 8]}
    minus: {valid: [2, 4, 6, 8]}
    unit: °
    digits: 1
    more: gains more from a valid cue
    less: gains less from a valid cue
  capacity_rises:
    title: Capacity rises
    task: change_detection
    contrast: Cowan's K at set size 3 minus K at set size 2
    meaning: >-
      It is 1 if a third item is held as well as the first two.
    plus: {capacity: [3]}
    minus: {capacity: [2]}
    negligible: 0.1
    unit: " items"
    more: holds more of a third item
    less: holds less of a third item
  capacity_levels_off:
    title: Capacity levels off
    task: change_detection
    contrast: Cowan's K at set size 6 minus K at set size 4
    meaning: >-
      It is near zero if memory is already full at four items.
    plus: {capacity: [6]}
    minus: {capacity: [4]}
    margin: 0.5
    unit: " items"
    needs_above_zero: capacity_rises
    more: gains more items beyond set size 4
    less: loses more items beyond set size 4
  n_back_load:
    title: n-back load
    task: n_back
    contrast: the discrimination at n = 1 minus that at n = 4
    meaning: >-
      Discrimination is the hit rate minus the false-alarm rate.
    plus: {discrimination: [1]}
    minus: {discrimination: [4]}
    more: loses more discrimination as n rises
    less: loses less discrimination as n rises
  bx_errors:
    title: BX errors
    task: ax_cpt
    contrast: the proportion of errors on BX pairs minus that on BY pairs
    meaning: >-
      It is positive if an X draws a yes even though the first letter was not an A.
    plus: {errors: [BX]}
    minus: {errors: [BY]}
    digits: 3
    more: is misled more by an X after a B
    less: is misled less by an X after a B
  primacy:
    title: Primacy
    task: serial_recall
    contrast: the proportion correct at positions 1 to 3 of a list of 9 minus that at positions 4 to 6
    meaning: >-
      It is positive if the start of a list is recalled better than its middle.
    plus: {position: [1, 2, 3]}
    minus: {position: [4, 5, 6]}
    more: has a stronger primacy effect
    less: has a weaker primacy effect
  list_length:
    title: List length
    task: serial_recall
    contrast: the proportion correct in lists of 5 minus that in lists of 13
    meaning: >-
      It is positive if long lists are recalled worse.
    plus: {length: [5]}
    minus: {length: [13]}
    more: has a stronger list-length effect
    less: has a weaker list-length effect
  learning_load:
    title: Set size slows learning
    task: rlwm
    contrast: the proportion correct at set size 2 minus that at set size 6, on the third showing of each picture
    meaning: >-
      It is positive if few pictures are learned faster than many.
    plus: {third_showing: [2]}
    minus: {third_showing: [6]}
    more: is slowed more by a large set
    less: is slowed less by a large set
  error_avoidance:
    title: Error avoidance fades with load
    task: rlwm
    contrast: the avoidance of earlier errors at set size 2 minus that at set size 6
    meaning: >-
      Each picture has two wrong keys. At each error, wmlab counts how often each wrong key was pressed for this picture
      before. Avoidance is the count for the other wrong key minus the count for the key just pressed, so it is positive
      if earlier errors are avoided.
    plus: {avoidance: [2]}
    minus: {avoidance: [6]}
    more: shows a steeper fall with load in avoiding earlier errors
    less: shows a shallower fall with load in avoiding earlier errors
