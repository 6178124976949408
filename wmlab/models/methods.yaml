# How methods.txt describes each model and its training, by class. `wmlab/reporting/methods/wording.py` explains the
# entries.

wmlab.models.networks.model.RecurrentModel:
  sentences:
    - says: The model was a gated recurrent network
      with:
        - &hidden '{{ hidden | count("hidden unit") }}'
        - &layers "{% if layers > 1 %}{{ layers }} recurrent layers of that size{% endif %}"
        - &readout a linear readout
        - &rank "{% if rank %}recurrent weights of rank {{ rank }}{% endif %}"
        - &noise "{% if noise %}Gaussian noise of SD {{ noise }} in the units during training and test{% endif %}"
        - &activity_cost "{% if activity_cost %}an L2 penalty of {{ activity_cost }} on activity{% endif %}"
        - &forget_bias >-
          {% if forget_bias and not setting("train.init_from") %} an initial forget bias of {{ forget_bias }} {% endif %}
        - &chrono >-
          {% if chrono and not setting("train.init_from") %} initial time constants spread up to the length of a trial
          {% endif %}
        - &parameters '{{ members.parameters | spread("parameter") }}'

wmlab.models.networks.cells.GatedCell:
  sentences:
    - says: >-
        {% set form = [input, output, squash, forget] %}
        The cell was
        {% if form == ["multiply", "multiply", "tanh", "gated"] %} the LSTM
        {% elif form == ["subtract", "subtract", "sigmoid", "gated"] %} the subLSTM
        {% elif form == ["subtract", "subtract", "sigmoid", "fixed"] %} the subLSTM with a fixed forget gate
        {% else %} a variant of the LSTM (the input gate {{ "multiplies" if input == "multiply" else "subtracts" }},
        the output gate {{ "multiplies" if output == "multiply" else "subtracts" }}, the nonlinearity is the
        {{ squash }}{% if forget == "fixed" %}, the forget gate is a learned constant{% endif %})
        {% endif %}
      with:
        - >-
          {% if not setting("train.init_from") %} initial input weights drawn uniformly from the range
          ±1/√(number of {{ "inputs" if init == "fan_in" else "hidden units" }}) {% endif %}

wmlab.models.networks.cells.GruCell:
  sentences:
    - says: The cell was the gated recurrent unit (GRU)

wmlab.models.networks.model.RateModel:
  sentences:
    - says: The model was a recurrent network of leaky rate units
      with:
        - *hidden
        - *layers
        - the {{ activation }} nonlinearity
        - a step of {{ alpha }} time constants
        - &dale "{% if excitatory is not none %}Dale's law with an excitatory proportion of {{ excitatory }}{% endif %}"
        - *readout
        - *rank
        - *noise
        - *activity_cost
        - "{% if rate_cost %}an L2 penalty of {{ rate_cost }} on the rates{% endif %}"
        - *parameters

wmlab.models.networks.model.PlasticModel:
  sentences:
    - says: The model was a recurrent network of rate units whose synapses had short-term plasticity
      with: [*hidden, *layers, "steps of {{ step_ms }} ms", *dale, *readout, *rank, *noise, *activity_cost, *parameters]

wmlab.models.networks.modules.ssm.StateSpaceModel:
  sentences:
    - says: The model was a diagonal state-space model (a linear recurrent unit)
      with: ['{{ hidden | count("complex mode") }}', *parameters]

wmlab.models.networks.modules.transformer.Transformer:
  sentences:
    - says: The model was a causal transformer
      with:
        - a width of {{ hidden }}
        - '{{ layers | count("layer") }}'
        - '{{ heads | count("attention head") }}'
        - "{% if dropout %}a dropout rate of {{ dropout }}{% endif %}"
        - *parameters

wmlab.models.networks.reward.model.ActorCritic:
  sentences:
    - says: The model was a gated recurrent network that was given its last action and reward as inputs
      with: [*hidden, *layers, *rank, *noise, *activity_cost, *forget_bias, *chrono, *parameters]
    - says: The network learned from reward by advantage actor-critic
      with:
        - >-
          {% if discount is not none %} a discount factor of {{ discount }} {% else %} a discount factor of
          {{ 0.5 if task_class in ["CardSorting", "KeyLearning", "NBack", "AxCpt", "OneTwoAx"] else 0.99
          if task_class in ["GymTask", "SentenceTask"] else "0.5 if the task rewards each choice and otherwise 0.99" }}
          {% endif %}
        - an entropy weight of {{ entropy_weight }}
        - a value weight of {{ value_weight }}
        - 'at most {{ steps | count("step") }} of an episode in one update'
        - >-
          {% if test_lr %} a learning rate of {{ test_lr }} during the test
          {% else %} its weights frozen during the test {% endif %}

wmlab.models.networks.training_config.TrainingConfig:
  sentences:
    - says: >-
        The networks were trained by
        {{ {"adam": "Adam", "adamw": "AdamW", "rmsprop": "RMSprop", "sgd": "stochastic gradient descent"}[optimizer] }}
      with:
        - >-
          {% if is_built_in and setting("model.value_weight") is none %}
          {{ "a squared-error loss" if "mse" in members else "a cross-entropy loss" if "cross_entropy" in members else "" }}
          {% endif %}
        - a learning rate of {{ lr }}
        - a momentum of {{ momentum }}
        - >-
          {% if weight_decay %} a weight decay of {{ weight_decay }}
          {% elif weight_decay is none and optimizer == "adamw" %} a weight decay of 0.01 {% endif %}
        - '{% if warmup %}a linear warm-up over {{ warmup | count("update") }}{% endif %}'
        - '{% if schedule == "cosine" %}a cosine decay of the learning rate{% endif %}'
        - "{% if clip %}the gradient norm clipped at {{ clip }}{% else %}no gradient clipping{% endif %}"
    - says: >-
        {% if epoch_size %} An epoch was {{ epoch_size }} {{ "episodes" if setting("model.value_weight") is not none
        else "trials" }} {% else %} An epoch was one pass over the training set {% endif %} in batches of {{ batch_size }}
    - says: >-
        {% if plateau_patience is not none %} The learning rate was multiplied by {{ plateau_factor }}, down to
        {{ min_lr }}, after more than {{ plateau_patience | count("epoch") }} without a gain in validation loss {% endif %}
    - says: >-
        {% if stop_below is not none %} Training stopped when the validation loss
        {{ "of every task" if setting("task.tasks") else "" }} fell below {{ stop_below }}, or after
        {{ epochs | count("epoch") }} {% endif %}
    - says: >-
        {% if not stop_below is number %} Training was set to last {{ epochs | count("epoch") }} {% endif %}
    - says: >-
        {% if stop_below is number or members.epochs.min() < epochs %} The networks trained for
        {{ members.epochs | spread("epoch") }} {% endif %}
    - says: The validation set had {{ validation_size | count("trial") }}
  silent: [init_from]
  libraries: [torch, pytorch-lightning]

wmlab.models.stripes.model.StripeGating:
  sentences:
    - says: The model stored holographic reduced representations in stripes whose gates learned by SARSA(λ)
      with:
        - '{{ stripes | count("stripe") }}'
        - '{{ "input and output gates" if output_gates else "input gates only" }}'
        - "{% if assumed_action %}the response taken from the one filled output stripe{% endif %}"
        - "{% if gates_see_memory %}gates that saw the contents of the stripes{% endif %}"
        - &hrr_length inputs coded as holographic vectors of length {{ hrr_length }}
        - a gate learning rate of {{ gate_lr }}
        - &discount a discount factor (γ) of {{ discount }}
        - &trace_decay a trace decay (λ) of {{ trace_decay }}
        - &epsilon an exploration rate of {{ epsilon }}
        - &bias a bias of {{ bias }} added to every action value
        - a readout learning rate of {{ readout_lr }}
        - a softmax temperature of {{ temperature }}
        - 'the role {{ "bound into" if role_in_readout else "left out of" }} the readout'
        - sums normalised by {{ norm }}
        - '{{ "normalised" if normalize_traces else "plain" }} eligibility traces'

wmlab.models.ntask.model.NTaskLearning:
  sentences:
    - says: The model was n-task learning
      with:
        - &atrs '{{ atrs | count("abstract task representation") }}'
        - >-
          {% if add_below is not none %} a further one added at a switch if their mean value was below {{ add_below }}
          {% endif %}
        - *hrr_length
        - &lr a learning rate of {{ lr }}
        - a rate of {{ value_lr }} for the values of the representations
        - a rate of {{ threshold_lr }} for the switch threshold
        - *discount
        - *trace_decay
        - *epsilon
        - *bias
        - 'weight updates on every trial, {{ "even" if learn_on_switch else "except" }} when the agent switched representation'
        - "{% if normalize_state %}a normalised state vector{% endif %}"

wmlab.models.ntask.belief.BeliefLearning:
  sentences:
    - says: The model was a variant of n-task learning that weighs its task representations by a belief
      with: [*atrs, "a hazard rate of {{ hazard }}", *hrr_length, *lr, *epsilon, *bias]

wmlab.models.ideal.IdealObserver:
  sentences:
    - says: The model was an ideal observer, which kept the exact posterior over the rules and chose the likeliest

wmlab.models.learning.collins.QLearning:
  sentences:
    - says: The model was Q-learning
      with: &learning_parameters
        - a learning rate (alpha) of {{ alpha }}
        - a proportion {{ bias }} of learning kept after an error (bias)
        - a stickiness (stick) of {{ stick }}
        - a lapse rate (epsilon) of {{ epsilon }}
        - an inverse temperature (beta) of {{ beta }}
        - a capacity (K) of {{ K }}
        - a reliance on working memory (rho) of {{ rho }}
        - a decay (forget) of {{ forget }}

wmlab.models.learning.collins.RLWM:
  sentences:
    - says: The model was RLWM, which combines reinforcement learning and a limited working memory
      with: *learning_parameters

wmlab.models.learning.collins.WMHabit:
  sentences:
    - says: The model combined a limited working memory and a habit of repeating choices
      with: *learning_parameters

wmlab.models.visual.slots.Slots:
  sentences:
    - says: The model was the slot model
      with:
        - &capacity a capacity of {{ capacity }}
        - a concentration (kappa) of {{ kappa }}
        - &swaps "{% if swaps %}swap errors{% endif %}"
        - &swap_rate a swap rate of {{ swap_rate }}

wmlab.models.visual.slots.SlotsAveraging:
  sentences:
    - says: The model was the slots-plus-averaging model
      with: [*capacity, "a precision of {{ precision }} for each slot", *swaps, *swap_rate]

wmlab.models.visual.resources.EqualPrecision:
  sentences:
    - says: The model was the equal-precision model
      with:
        - a precision of {{ precision }} at set size 1
        - &power a power of {{ power }} for the decline with set size
        - *swaps
        - *swap_rate

wmlab.models.visual.resources.VariablePrecision:
  sentences:
    - says: The model was the variable-precision model
      with: ["a mean precision of {{ precision }} at set size 1", *power, "a gamma scale of {{ scale }}", *swaps, *swap_rate]

wmlab.models.visual.tcc.ConfusabilityCompetition:
  sentences:
    - says: The model was target confusability competition (TCC)
      with:
        - a d′ of {{ d_prime }} at set size 1
        - *power
        - a similarity width of {{ width }} radians
        - "{{ colours }} competing colours"
        - *swaps
        - *swap_rate
