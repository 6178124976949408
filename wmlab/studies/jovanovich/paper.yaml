title: Jovanovich (2017)
citation: >-
  Jovanovich, M. P. (2017). Biologically inspired task abstraction and generalization models of working memory.
  Master's thesis, Middle Tennessee State University.
terms:
  Sentence task: >-
    An agent sees the words of a sentence one at a time, each in a role such as subject or verb. It is then asked which
    word had one of the roles.
  Stripe: A slot of working memory, with gates that learn from reward when to store and when to release.
  IG, IGOG, IGOG-AA: >-
    The three stripe models. IG has input gates, which choose what each stripe stores, and it learns to turn the stored
    words into a response. IGOG adds output gates, which choose the stripes that the response is based on. IGOG-AA has
    the same gates, but responds directly with the word that they release.
  Standard generalization: A test on new combinations of familiar words.
  Spurious anticorrelation: A test on sentences with two words that never appeared together in training.
  Full combinatorial test: A test on a word in a role that it never had in training.
  Novel filler test: A test on a word that never appeared in training.
  Card sorting: >-
    A hidden rule says which dimension of the cards is rewarded, such as colour or shape. The rule changes without
    warning, and there are three rules unless a verdict says otherwise.
  nTL: >-
    n-task learning, a model that sorts cards by switching between several ATRs when its rewards are poor. Dynamic nTL
    starts with one ATR, and adds more as it needs them.
  ATR: >-
    Abstract task representation, a context in which an nTL agent can learn one rule. An agent with too few ATRs is not
    expected to learn the task.
  Gates that see memory: >-
    Gates that decide what to store from both the input and what memory already holds. The gates in the thesis do not
    see what memory holds.
  Hierarchical task: >-
    The 1-2-AX task, in which the last digit that was shown says which pair of letters to respond to.
