from pathlib import Path

import numpy as np
import pytest
from detectors import Flat, FlatInOdds, Limited, Product, holding, read, steady, trials_of

import wmlab
from wmlab import fit, recover

pytestmark = pytest.mark.usefixtures("without_reports")
QUICK = "fit.folds=0", "fit.simulations=0"


def test_models_and_parameters_that_can_be_told_apart_are_recovered():
    fits = fit(read(trials_of(holding(*np.linspace(0.8, 4, 8)), repeats=150)), *QUICK, model=[Flat(), Limited()])
    results = recover(fits)
    assert results.answer().startswith("With 8 simulated people from each model, this experiment can tell the models")
    assert "cannot" not in results.answer()
    assert "The random seed was 0." in results.methods()
    confusion = results.workflow_table("confusion").set_index(["simulated_from", "fitted"])
    assert confusion["verdict"].tolist() == ["source", "worse", "worse", "source"]
    assert confusion["share"].tolist() == pytest.approx([1, 0, 0, 1], abs=0.13)
    values = results.workflow_table("recovered").query("model == 'Limited'")
    assert values["true"].tolist() == fits.where(model="Limited").table("fits")["k"].tolist()
    assert 0.01 < (values["recovered"] - values["true"]).abs().mean() < 0.5


def test_models_that_are_the_same_cannot_be_told_apart():
    answer = recover(fit(read(trials_of(steady(0.6, 0.7, 0.8))), *QUICK, model=[Flat(), FlatInOdds()])).answer()
    assert "this experiment cannot tell all of the models apart by AIC" in answer
    assert "When Flat generated the data, it fitted exactly as well as FlatInOdds" in answer
    assert "is 50% for Flat and 50% for FlatInOdds. The best model for a single person is therefore weak" in answer


def test_parameters_of_which_only_the_product_matters_cannot_be_told_apart():
    fits = fit(read(trials_of(steady(*np.linspace(0.55, 0.65, 8)), repeats=200)), *QUICK, model=Product())
    results = recover(fits, "recover.repeats=2")
    assert results.workflow_table("recovery")[["people", "verdict"]].values.tolist() == [[16, "poor"]] * 2
    assert "a and b trade off against each other: the errors of their estimates correlate at -0.9" in results.answer()


@pytest.mark.slow
def test_a_moved_fit_is_recovered_with_its_conditions():
    people = read(trials_of(steady(0.6, 0.9), repeats=100))
    fit(people, *QUICK, "fit.by.p=set_size", model=Flat(), output="first")
    Path("first").rename("moved")
    results = recover("moved", "fit.folds=2", "shards=2")
    values = results.workflow_table("recovered")
    assert values["parameter"].tolist() == ["p[set_size=2]", "p[set_size=4]", "p[set_size=8]"] * 2
    assert values["recovered"].to_numpy() == pytest.approx(values["true"], abs=0.15)
    assert results.table("fits")["held_out"].notna().all()

    with pytest.raises(wmlab.UserError, match=r"model\.p: cannot be set"):
        recover("moved", "model.p=0.5")
    for no_fit in (people, results):
        with pytest.raises(wmlab.UserError, match="of one fit"):
            recover(no_fit)
    next(Path("moved/trials").iterdir()).write_text("damaged")
    with pytest.raises(wmlab.UserError, match="held the people's trials, and is missing or damaged"):
        recover("moved")
