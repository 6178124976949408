# The paper's claims, which `wmlab reproduce` judges. `wmlab.studies.claims.Claim` explains the fields.
#
# Where the paper gives only a word, the margin is a convention. "Similar" is within a factor of 2, and "accurate"
# is above 0.9. Of all levels, a load means those above the trained one.

- claim: recall_lstm_sooner
  source: Montero fig. 2b
  statement: On recall, the LSTM converges sooner.
  experiment: montero_fig2
  measure: epochs_to_loss
  figure: learning
  a: &sub {gating: sub}
  b: &mult {gating: mult}
  at: [{loss: 0.005}]
  expect: above
  margin: 1
- claim: recall_similar_error
  source: Montero fig. 2b
  statement: On recall, both cells end at a similar error.
  experiment: montero_fig2
  measure: mse
  figure: headline
  a: *sub
  b: *mult
  expect: within
  margin: [0.5, 2]
- claim: recall_sub_more_distractors
  source: Montero fig. 2c
  statement: On recall, the subLSTM has less error than the LSTM when distractors are added.
  experiment: montero_fig2
  measure: probe_mse
  figure: probes
  a: *sub
  b: *mult
  at:
    - {probe: distractors, level: 39}
    - {probe: distractors, level: 99}
    - {probe: distractors, level: 299}
    - {probe: distractors, level: 999}
  expect: below
  margin: 1
- claim: recall_sub_levels_off
  source: Montero fig. 2c
  statement: On recall, the subLSTM's error levels off as distractors are added.
  experiment: montero_fig2
  measure: probe_growth
  figure: probes
  a: *sub
  at: [{probe: distractors, levels: [299, 999]}]
  expect: within
  margin: [0.5, 2]
- claim: recall_sub_stronger_distractors
  source: Montero fig. 2d
  statement: On recall, the subLSTM has less error than the LSTM when distractors are stronger.
  experiment: montero_fig2
  measure: probe_mse
  figure: probes
  a: *sub
  b: *mult
  at: &stronger
    - {probe: strength, level: 2}
    - {probe: strength, level: 3}
    - {probe: strength, level: 5}
    - {probe: strength, level: 10}
  expect: below
  margin: 1

- claim: addition_similar_rate
  source: Montero fig. 3b
  statement: On addition, both cells converge at a similar rate.
  experiment: montero_fig3
  measure: epochs_to_loss
  figure: learning
  a: *sub
  b: *mult
  at: [{loss: 0.01}]
  expect: within
  margin: [0.5, 2]
- claim: addition_lstm_irregular
  source: Montero fig. 3b
  statement: On addition, the LSTM's learning curve is more irregular.
  experiment: montero_fig3
  measure: setbacks
  figure: learning
  a: *sub
  b: *mult
  expect: below
  margin: 0
- claim: addition_sub_more_distractors
  source: Montero fig. 3c
  statement: On addition, the subLSTM has less error than the LSTM when distractors are added.
  experiment: montero_fig3
  measure: probe_mse
  figure: probes
  a: *sub
  b: *mult
  at: &longer
    - {probe: distractors, level: 98}
    - {probe: distractors, level: 248}
    - {probe: distractors, level: 498}
    - {probe: distractors, level: 998}
  expect: below
  margin: 1
- claim: addition_sub_varies_less_more_distractors
  source: Montero fig. 3c
  statement: On addition, the subLSTM's error varies less across seeds than the LSTM's when distractors are added.
  experiment: montero_fig3
  measure: probe_spread
  figure: probes
  a: *sub
  b: *mult
  at: *longer
  expect: below
  margin: 0
- claim: addition_sub_stronger_distractors
  source: Montero fig. 3d
  statement: On addition, the subLSTM has less error than the LSTM when distractors are stronger.
  experiment: montero_fig3
  measure: probe_mse
  figure: probes
  a: *sub
  b: *mult
  at: *stronger
  expect: below
  margin: 1
- claim: addition_sub_varies_less_stronger_distractors
  source: Montero fig. 3d
  statement: On addition, the subLSTM's error varies less across seeds than the LSTM's when distractors are stronger.
  experiment: montero_fig3
  measure: probe_spread
  figure: probes
  a: *sub
  b: *mult
  at: *stronger
  expect: below
  margin: 0

- claim: mnist_both_accurate
  source: Montero fig. 4
  statement: On MNIST, both cells are accurate.
  experiment: montero_fig4
  measure: test_accuracy
  figure: headline
  at: [*sub, *mult]
  expect: above
  margin: 0.9
- claim: mnist_sub_smoother
  source: Montero fig. 4
  statement: On MNIST, the subLSTM's validation curve is smoother.
  experiment: montero_fig4
  measure: setbacks
  figure: learning
  a: *sub
  b: *mult
  expect: below
  margin: 0
- claim: mnist_sub_ends_lower
  source: Montero fig. 4
  statement: On MNIST, the subLSTM's cross-entropy ends lower.
  experiment: montero_fig4
  measure: cross_entropy
  figure: learning
  a: *sub
  b: *mult
  expect: below
  margin: 1
- claim: mnist_sub_varies_less
  source: Montero fig. 4
  statement: On MNIST, the subLSTM's (log) cross-entropy varies less across seeds.
  experiment: montero_fig4
  measure: cross_entropy_spread
  figure: learning
  a: *sub
  b: *mult
  expect: below
  margin: 0
