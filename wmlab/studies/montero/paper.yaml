title: Montero et al. (2019)
citation: >-
  Llera Montero, M., Malhotra, G., Bowers, J. and Costa, R. P. (2019). Subtractive gating improves generalization
  in working memory tasks. Conference on Cognitive Computational Neuroscience.
terms:
  LSTM (gating=mult): Long short-term memory, a recurrent cell whose gates multiply what passes them.
  subLSTM (gating=sub): A variant whose input and output gates subtract instead, as inhibition might.
  Recall: The task of reporting the one cued value in a sequence of numbers.
  Addition: The task of reporting the sum of the two cued values in a sequence of numbers.
  Distractors: Values in a sequence that are not cued, and must be ignored. Stronger distractors have larger values.
