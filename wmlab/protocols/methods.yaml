# How methods.txt describes each protocol, by its class. `wmlab/reporting/methods/wording.py` explains the entries.
# The probes are described from the table `probe`, and the criterion of learning from the job's description.

wmlab.protocols.load_probe.LoadProbe:
  sentences:
    - says: "{% if curriculum %}Training followed a curriculum of {{ curriculum }}{% endif %}"
    - says: "{% if curriculum %}A member moved to the next stage when it met the stopping criterion{% endif %}"
    - says: Each agent learned from the rewards of {{ episodes | count("trial") }}
    - &mixture
      says: >-
        {% if train_on | mixed %} The levels of {{ train_on | mixed }} were mixed with equal probability {% endif %}
    - &test
      says: >-
        Each member was tested on {{ test_size }} fresh {{ "validation" if setting("evaluate_on") == "validation" else
        "" }} trials{% if shared_trials %}, which were the same for all members{% endif %}
    - says: "{% if test_along %}The test was also run at earlier epochs, spaced by factors of √2{% endif %}"
  silent: [distractors, strengths, updates, levels, state_noise, lesions, learned_below, record_trials]

wmlab.protocols.several_tasks.SeveralTasks:
  sentences:
    - *mixture
    - says: The validation set had {{ validation_size | count("trial") }} of each task
    - says: >-
        Each member was tested on {{ test_size }} fresh {{ "validation" if setting("evaluate_on") == "validation" else
        "" }} trials of each task{% if shared_trials %}, which were the same for all members{% endif %}
  silent: [state_noise, lesions, learned_below, record_trials]

wmlab.protocols.holdout.Holdout:
  sentences:
    - says: >-
        A proportion of {{ validation_share }} of the training examples was held out for validation, and each member was
        scored after training on the {{ "validation" if setting("evaluate_on") == "validation" else "test" }} set
  silent: [learned_below, record_trials]

wmlab.protocols.generalization.Generalization:
  sentences:
    - says: >-
        Each agent learned from reward, in epochs of {{ epoch_size | count("episode") }}, until its accuracy reached
        {{ criterion }} or for {{ epochs | count("epoch") }}
    - says: '{% if epochs %}The agents trained for {{ members.epochs | spread("epoch") }}{% endif %}'
    - says: >-
        {% if setting("train.epochs") %} Accuracy on the training sentences was measured on
        {{ epoch_size | count("episode") }} {% endif %}
    - says: >-
        Each member drew its own split of the sentences{% if setting("evaluate_on") == "validation" %}, and was scored
        on new episodes of its training sentences in place of the test{% endif %}
  silent: [criterion, record_trials]

wmlab.protocols.rounds.Rounds:
  sentences:
    - &practice
      says: '{% if practice %}Each agent had {{ practice | count("step") }} of practice before the test{% endif %}'
    - &test_on
      says: "{% if test_on %}For the test, the task was changed to {{ test_on }}{% endif %}"
    - says: >-
        A network saw the last {{ window | count("card") }}, was told the correct response, and took one step of the
        optimiser after each trial
    - says: >-
        {% if rounds %} Each member played until it had finished {{ rounds | count("round") }} or used
        {{ max_trials or 1000 * rounds }} trials {% else %} Each member played {{ max_trials | count("trial") }} {% endif %}
    - says: '{% if rounds %}The members played {{ members.trials | spread("trial") }}{% endif %}'
  silent: [record_trials]

wmlab.protocols.episodes.Episodes:
  sentences:
    - *practice
    - *test_on
    - says: >-
        Each member played {{ episodes | count("episode") }} of at most {{ max_steps | count("step") }}, and was scored
        on the last tenth of them
  silent: [record_trials]

wmlab.protocols.blocks.Blocks:
  sentences:
    - *practice
    - *test_on
    - says: Each member was scored on all trials of {{ episodes | count("block") }}
  silent: [record_trials]
