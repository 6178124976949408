# How methods.txt describes each task, by its class. `wmlab/reporting/methods/wording.py` explains the entries.

wmlab.tasks.sequences.orientations.Orientations:
  sentences:
    - says: >-
        The task was to report the {{ "cued value" if updates == 1 else "sum of the cued values" }} at the end of a
        sequence of values that were uniform between 0 and 1
      with:
        - '{{ updates | count("cued value") }}'
        - '{{ distractors | count("distractor") }}'
        - "{% if strength != 1 %}the distractors multiplied by {{ strength }}{% endif %}"
        - 'the cues at {{ "random steps" if cue == "anywhere" else "the start of the sequence" }}'

wmlab.tasks.sequences.digits.SequentialDigits:
  sentences:
    - says: >-
        The task was to classify an image {{ "from a local data set in the format of MNIST" if data_dir else
        "of a handwritten digit from MNIST" }}
      with:
        - '{{ pixels_per_step | count("pixel") }} shown at each step'
  silent: [url]

wmlab.tasks.sequences.n_back.NBack:
  sentences:
    - says: The task was n-back, which asks whether each letter is the one that was shown n steps earlier
      with:
        - n = {{ n }}
        - '{{ steps | count("letter") }} in a trial'
        - an alphabet of {{ letters }} letters
        - a match probability of {{ matches }}
        - "{% if lures %}non-matches turned into lures with a probability of {{ lures }}{% endif %}"
        - '{% if cues %}{{ cues | count("input") }} to signal n{% endif %}'

wmlab.tasks.sequences.ax_cpt.AxCpt:
  sentences:
    - says: The task was the AX continuous performance task (AX-CPT), which asks for a yes to an X only after the cue A
      with:
        - '{{ pairs | count("cue–probe pair") }} in a trial'
        - '{{ distractors | count("distractor") }} between each cue and its probe'
    - says: AX pairs had a probability of {{ ax_rate }}
      with:
        - "{% if ay_rate is not none %}{{ ay_rate }} for AY{% endif %}"
        - "{% if bx_rate is not none %}{{ bx_rate }} for BX{% endif %}"
        - "{% if by_rate is not none %}{{ by_rate }} for BY{% endif %}"
        - "{% if no_go_rate %}{{ no_go_rate }} for no-go pairs (whose probe was a digit, and needed a third response){% endif %}"
        - "{% if none in [ay_rate, bx_rate, by_rate] %}the rest divided equally among the other types{% endif %}"

wmlab.tasks.sequences.one_two_ax.OneTwoAx:
  sentences:
    - says: The task was 1-2-AX, which asks for a yes to AX after the digit 1 and to BY after the digit 2
      with:
        - 'up to {{ pairs | count("pair") }} of letters after each digit'
        - 'trials as long as {{ blocks | count("run") }} of the greatest length'

wmlab.tasks.sequences.colour_arrays.ContinuousReport:
  sentences:
    - says: The task was continuous report of the colour at a probed location
      with:
        - &set_size a set size of {{ set_size }}
        - &places '{{ places | count("possible location") }}'
        - &exposure 'an exposure of {{ exposure | count("step") }}'
        - &delay 'a delay of {{ delay | count("step") }}'
        - &probe_steps 'a probe of {{ probe_steps | count("step") }}'

wmlab.tasks.sequences.colour_arrays.ChangeDetection:
  sentences:
    - says: The task was to detect whether the colour at a probed location had changed
      with: [*set_size, *places, "{{ colours }} possible colours", *exposure, *delay, *probe_steps]

wmlab.tasks.sequences.ignore_update.IgnoreUpdate:
  sentences:
    - says: >-
        The task was continuous report of a colour from one of two arrays, of which the second either had to be
        ignored or replaced the first, and was withheld in half of the trials
      with:
        - *set_size
        - *places
        - 'the second array at {{ "the same" if same_places else "other" }} locations'
        - *exposure
        - 'a delay of {{ delay | count("step") }} after each array'
        - *probe_steps

wmlab.tasks.sequences.retro_cue.RetroCue:
  sentences:
    - says: The task was continuous report of the colour at a probed location after a retro-cue
      with:
        - *set_size
        - *places
        - *exposure
        - 'a delay of {{ delay | count("step") }} before the cue'
        - 'a cue of {{ cue_steps | count("step") }}'
        - 'a delay of {{ cue_delay | count("step") }} after it'
        - *probe_steps
    - says: A cue was neutral with a probability of {{ neutral_rate }}
    - says: "{% if neutral_rate != 1 %}Any other cue was valid with a probability of {{ validity }}{% endif %}"

wmlab.tasks.sequences.serial_recall.SerialRecall:
  sentences:
    - says: The task was serial recall
      with:
        - 'lists of {{ length | count("item") }}'
        - a pool of {{ items }} items
        - *delay

wmlab.tasks.sequences.delayed_match.DelayedMatch:
  sentences:
    - says: The task was delayed match to sample
      with:
        - "{{ directions }} directions"
        - "{{ tuned_inputs }} direction-tuned inputs"
        - 'a sample of {{ sample_steps | count("step") }}'
        - *delay
        - 'a test of {{ test_steps | count("step") }}'
        - "{% if rotation %}a match defined as the sample rotated by {{ rotation }} degrees{% endif %}"
        - "{% if noise %}input noise of SD {{ noise }}{% endif %}"

wmlab.tasks.sequences.neurogym_task.NeuroGymTask:
  sentences:
    - says: The task was NeuroGym's {{ env }}
      with:
        - "{% if dt %}steps of {{ dt }} ms{% endif %}"
        - "{% if delay %}a delay of {{ delay }} ms{% endif %}"
        - "{% if options %}the arguments {{ options }}{% endif %}"
        - 'responses scored at {{ "every step" if scored == "all" else "the steps of the decision" }}'
  libraries: [neurogym, gymnasium]

wmlab.tasks.sequences.multi.MultiTask:
  sentences:
    - says: One network learned {{ tasks | length | count("task") }} ({{ tasks | all }})
      with:
        - an input that signalled the task
        - "{{ channels }} input and output channels for the tasks"

wmlab.tasks.environments.card_sorting.CardSorting:
  sentences:
    - says: The task was card sorting by a hidden rule
      with:
        - '{{ dimensions | count("dimension") }} on a card'
        - '{{ features | count("feature") }} on each dimension'
        - '{{ rules | count("possible rule") }}'
        - "{% if schedule %}{{ schedule | all }} possible rules in successive phases of {{ phase }} trials{% endif %}"
        - 'rounds that ended after {{ streak | count("correct response") }} in a row'
        - "{% if block %}rounds that ended with a probability of 1/{{ block }} after each trial{% endif %}"
        - a reward of {{ reward_right }} for a correct response and {{ reward_wrong }} for an error
        - "{% if validity != 1 %}feedback that was true with a probability of {{ validity }}{% endif %}"

wmlab.tasks.environments.key_learning.KeyLearning:
  sentences:
    - says: The task was to learn from reward which of three keys goes with each picture (the RLWM task)
      with:
        - blocks of {{ set_sizes }} pictures
        - '{{ showings | count("presentation") }} of each picture'

wmlab.tasks.environments.gym_task.GymTask:
  sentences:
    - says: The task was the Gymnasium environment {{ env }}
      with:
        - "{% if options %}the arguments {{ options }}{% endif %}"
  libraries: [gymnasium]

wmlab.tasks.environments.sentences.SentenceTask:
  sentences:
    - says: The task was to store the words of a sentence and to report the word in a queried role
      with:
        - '{{ roles | count("role") }} in a {{ role_order }} order'
        - a vocabulary of {{ words }} words
        - '{{ train_sentences | count("training sentence") }}'
        - '{{ test_sentences | count("test sentence") }}'

wmlab.tasks.environments.sentence_splits.Standard:
  sentences:
    - says: The test sentences were new combinations of the trained words and roles

wmlab.tasks.environments.sentence_splits.Anticorrelation:
  sentences:
    - says: Every test sentence held a pair of words that had never met in training

wmlab.tasks.environments.sentence_splits.Combinatorial:
  sentences:
    - says: The test queried {{ held_out | count("word") }} in a role that was withheld in training

wmlab.tasks.environments.sentence_splits.NovelFiller:
  sentences:
    - says: The test queried {{ held_out | count("word") }} that had never appeared in training
