"""The arguments of `wmlab fit` and `wmlab recover`, and the keys that their help lists."""

from wmlab.cli.declarations import CONFIG_DIR, OUTPUT, Argument, Command

_SHARED = (
    Argument("overrides", nargs="*", metavar="KEY=VALUE", help="Any of the keys that are listed below."),
    OUTPUT,
    CONFIG_DIR,
    Argument(
        "--plan",
        action="store_true",
        help="Print each model's parameters and a time estimate, and run nothing.",
    ),
)
_OF_ANY_SWEEP = "The keys seed, shards, threads, name, tags, launcher and tracking work as in any sweep."

FIT = Command(
    "Fit models to each participant, and compare the models.",
    [Argument("folder", metavar="DIR", help="A folder that `wmlab people` wrote."), *_SHARED],
    details="The fits are by maximum likelihood, and by default the models are compared on held-out trials.",
    example="wmlab fit my_people model=slots,variable_precision,tcc",
)
RECOVER = Command(
    "Check a fit by parameter recovery and model recovery.",
    [Argument("folder", metavar="FIT_DIR", help="A folder that `wmlab fit` wrote."), *_SHARED],
    details="It simulates participants from the fitted models, fits the simulated data, and reports whether the "
    "models and parameters that generated the data were found again.",
    example="wmlab recover my_fit",
)

KEYS_OF_COMMAND = {
    "fit": f"""\
keys:
  model=A,B,C                  The models to fit. The default is all built-in models of the task.
  model.NAME=8                 Fix a parameter, in each model that has it. Commas compare several values.
  'model.NAME=interval(0,1)'   Fit a parameter within these bounds. Write int(interval(2,5)) for integers,
                               and tag(log,interval(1,500)) for a logarithmic scale.
  fit.by.NAME=COLUMN           Fit a separate value of a parameter at each level of a column, such as
                               set_size or a condition. With [A,B], each combination of two columns
                               gets a value. To compare a single value with separate values, write
                               fit.by.NAME=null,COLUMN.
  'fit.prior.NAME=beta(2,2)'   Put a prior on a parameter: normal(MEAN,SD), lognormal(MEDIAN,SD_OF_LOG),
                               gamma(SHAPE,SCALE), or beta(A,B) over the parameter's interval.
  fit.folds=5                  The number of cross-validation folds. With 0, models are compared by AIC.
  fit.starts=N                 The number of starting points. The default is 10, or what the model asks for.
  fit.simulations=10           The number of times that each fit is simulated on the participant's trials,
                               for the figure that compares models and data.

{_OF_ANY_SWEEP}
""",
    "recover": f"""\
keys:
  recover.repeats=1   The number of participants that are simulated for each real one.
  fit.folds=N         The number of cross-validation folds. The default is that of the fit.
                      With 0, the check is several times faster, and models are compared by AIC.
  fit.starts=N        The number of starting points. The default is that of the fit.

{_OF_ANY_SWEEP}
""",
}
