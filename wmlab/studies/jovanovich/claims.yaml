# The thesis's claims, which `wmlab reproduce` judges. `wmlab.studies.claims.Claim` explains the fields.
#
# Where the thesis gives only a word, the margin is a convention. "Passes" is above 85%, and "fails" is below twice
# chance. "Approaches the reward" is above 0.9. "Each comes to" is over 80% of members. "Far more" is over 5 times.

- claim: all_pass_standard
  source: Thesis fig. 3
  statement: All three stripe models pass standard generalization.
  experiment: thesis_fig3
  measure: test_accuracy
  figure: headline
  a: {protocol: standard}
  at: &all_three [{model: ig}, {model: igog}, {model: igog_aa}]
  expect: above
  margin: 0.85
  published: an accuracy close to 0.95
- claim: all_pass_anticorrelation
  source: Thesis fig. 3
  statement: All three stripe models pass spurious anticorrelation.
  experiment: thesis_fig3
  measure: test_accuracy
  figure: headline
  a: {protocol: anticorrelation}
  at: *all_three
  expect: above
  margin: 0.85
  published: an accuracy close to 0.95
- claim: ig_fails_combinatorial
  source: Thesis fig. 3
  statement: IG fails the full combinatorial test.
  experiment: thesis_fig3
  measure: test_accuracy
  figure: headline
  a: {protocol: combinatorial, model: ig}
  expect: below
  margin: 0.2
  published: an accuracy at chance (0.1)
- claim: output_gates_pass_combinatorial
  source: Thesis fig. 3
  statement: IGOG and IGOG-AA pass the full combinatorial test.
  experiment: thesis_fig3
  measure: test_accuracy
  figure: headline
  a: {protocol: combinatorial}
  at: [{model: igog}, {model: igog_aa}]
  expect: above
  margin: 0.85
- claim: igog_aa_passes_novel_filler
  source: Thesis fig. 3
  statement: IGOG-AA passes the novel filler test.
  experiment: thesis_fig3
  measure: test_accuracy
  figure: headline
  a: {protocol: novel_filler, model: igog_aa}
  expect: above
  margin: 0.85
  published: an accuracy near 0.95
- claim: readouts_fail_novel_filler
  source: Thesis fig. 3
  statement: IG and IGOG fail the novel filler test.
  experiment: thesis_fig3
  measure: test_accuracy
  figure: headline
  a: {protocol: novel_filler}
  at: [{model: ig}, {model: igog}]
  expect: below
  margin: 0.2
- claim: stripes_stand_for_roles
  source: Thesis chapter II
  statement: Each stripe comes to stand for one role.
  experiment: thesis_fig3
  measure: one_role_per_stripe
  figure: policy
  a: {protocol: standard}
  at: *all_three
  expect: above
  margin: 0.8

- claim: matched_atrs_near_optimum
  source: Thesis fig. 5
  statement: With as many ATRs as rules, errors come within one of the optimum.
  experiment: thesis_fig5
  measure: excess_errors
  figure: headline
  a: {model.atrs: 3}
  expect: below
  margin: 1
  published: 0.43 errors above the optimum (computed from the study's released data)
- claim: one_atr_perseverates
  source: Thesis fig. 5
  statement: With one ATR, most errors follow the previous rule.
  experiment: thesis_fig5
  measure: perseveration
  figure: headline
  a: {model.atrs: 1}
  expect: above
  margin: 0.5
- claim: too_few_atrs_cost_more
  source: Thesis fig. 5
  statement: One ATR too few costs far more than one too many.
  experiment: thesis_fig5
  measure: log_late_errors
  figure: headline
  a: {model.atrs: 2}
  b: {model.atrs: 4}
  expect: above
  margin: 5
  published: >-
    31.43 times as many errors with 2 ATRs as with 3 at round 100, and 1.97 times as many with 4, so 16.0 times as many
    with 2 as with 4
- claim: matched_atr_values_approach_reward
  source: Thesis fig. 6
  statement: With as many ATRs as rules, every ATR's value approaches the reward.
  experiment: thesis_fig6
  measure: lowest_atr_value
  figure: atr_values
  a: {model.atrs: 3}
  expect: above
  margin: 0.9
- claim: unmatched_atr_values_fall_short
  source: Thesis fig. 6
  statement: With any other number of ATRs, some ATR's value falls short of the reward.
  experiment: thesis_fig6
  measure: lowest_atr_value
  figure: atr_values
  at: [{model.atrs: 1}, {model.atrs: 2}, {model.atrs: 4}, {model.atrs: 5}]
  expect: below
  margin: 0.9
- claim: atrs_stand_for_dimensions
  source: Thesis fig. 7
  statement: Each ATR comes to stand for one dimension.
  experiment: thesis_fig7
  measure: one_dimension_per_atr
  figure: feature_values
  a: {model.atrs: 3}
  expect: above
  margin: 0.8
- claim: dynamic_grows_to_rules
  source: Thesis fig. 8
  statement: Dynamic nTL grows to the number of rules.
  experiment: thesis_fig8
  measure: atrs_match_rules
  figure: headline
  at: [{task.rules: 1}, {task.rules: 2}, {task.rules: 3}, {task.rules: 4}, {task.rules: 5}]
  expect: above
  margin: 0.8
  published: a single example with 5 rules
# The two rates were fixed beforehand, by `experiment=gate_rates`.
- claim: blind_gates_are_less_efficient
  source: Thesis chapter II
  statement: On a hierarchical task, gates that do not see memory make more errors while they learn (a conjecture).
  is_conjecture: true
  experiment: thesis_gates
  measure: training_errors
  figure: reward_learning
  a: {model.gates_see_memory: false, model.gate_lr: 0.001}
  b: {model.gates_see_memory: true, model.gate_lr: 0.1}
  called: [gates that do not see memory, gates that do]
  expect: above
  margin: 1
