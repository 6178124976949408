from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_tasks import Echo

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.errors import UserError
from wmlab.core.networks import TrainingData
from wmlab.core.sequences import Shape
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.protocols.curriculum import Curriculum
from wmlab.running.execution import compute
from wmlab.tasks.sequences.orientations import Orientations
from wmlab.tasks.sequences.serial_recall import SerialRecall

RECALL = (
    "task=orient_recall task.cue=first task.distractors=4 protocol.curriculum.distractors=[0,2,4] seeds=3 "
    "model.hidden=8 train.stop_below=0.01 train.epochs=40 train.validation_size=50 protocol.test_size=50 "
    "protocol.distractors=[] protocol.strengths=[] protocol.updates=[]"
)


def test_a_member_moves_on_when_it_passes_and_stops_only_at_the_last_stage():
    config = TrainingConfig(stop_below=0.5, lr=1.0, plateau_patience=0)
    stage = TrainingData(Shape.of(Orientations()), None, None)
    data = TrainingData(stage.shape, None, None, earlier_stages=(stage,))
    schedule = Schedule.start(config, 3, data)
    for losses in ([0.1, 0.9, np.nan], [0.8, 0.9, 0.1], [0.7, 0.1, 0.1], [0.1, 0.6, 0.1]):
        schedule.end_epoch(config, np.array(losses), np.array([losses, losses]))
    quick, slow, diverged = schedule.curves(config, data)
    assert quick["stage"].tolist() == [1, 2, 2, 2]
    assert quick["passed"].tolist() == [True, False, False, True]
    assert quick["lr"].tolist() == [1, 1, 1, 1]  # 0.8 is no plateau, though the stage before ended at 0.1
    assert slow["stage"].tolist() == [1, 1, 1, 2]
    assert slow["lr"].tolist() == [1, 1, 0.1, 1]
    assert diverged["passed"].tolist() == [False]
    assert schedule.active.tolist() == [False, True, False]


@pytest.mark.parametrize(
    "model",
    [
        "backend=fused",
        pytest.param("backend=torch threads=1 train.epochs=12", marks=pytest.mark.slow),
        pytest.param("model=ssm train.epochs=25", marks=pytest.mark.slow),
    ],
)
def test_a_member_takes_the_same_path_alone_as_among_members_at_other_stages(model):
    settings = f"{RECALL} {model}".replace("model.hidden=8", "" if "ssm" in model else "model.hidden=8").split()
    together = wmlab.run(*settings).table("learning")
    assert together.groupby("epoch")["stage"].nunique().max() > 1
    assert (together["distractors"] == 2 * (together["stage"] - 1)).all()
    assert (together["passed"] == (together["validation_loss"] < 0.01)).all()
    alone = wmlab.run(*settings, "first_member=2").table("learning")
    in_company = together.query("member == 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, in_company, check_exact="torch" not in model, rtol=1e-3)


@pytest.mark.parametrize("model", ["model.hidden=8", pytest.param("model=ssm", marks=pytest.mark.slow)])
def test_a_curriculum_resumes_exactly(model):
    (job,) = Planner().plan(f"{RECALL} seeds=2 checkpoint_seconds=0".replace("model.hidden=8", model).split())[0].jobs
    whole = compute(job)[0]
    second_stage = whole.tables["learning"].query("member == 0 and stage == 2")["epoch"]
    reports = []

    def interrupt(work, note):
        reports.append(work.spent)
        if len(reports) == second_stage.min() + 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt, Path())
    resumed = compute(job, interrupt, Path())[0]
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)


@pytest.mark.parametrize(
    ("sources", "status", "passed", "reached"),
    [
        ("[also_input,input]", "ok", 2, "source=input"),
        ("[also_input,noise,input]", "not_learned", 1, "source=noise"),
    ],
)
def test_a_users_text_field_and_a_member_that_is_stuck(sources, status, passed, reached):
    # The rate is so low that a member which is stuck on noise still does the last stage's task well.
    keys = "seeds=2 model.hidden=8 train.epochs=60 train.epoch_size=20 train.stop_below=0.3 train.lr=0.03"
    stall = "train.plateau_patience=1 train.plateau_factor=1e-6" if status != "ok" else ""
    results = wmlab.run(*f"{keys} {stall} protocol.curriculum.source={sources}".split(), task=Echo("input"))
    members = results.table("members")
    assert (members["mse"] < 0.6).all()
    assert set(members["status"]) == {status}
    assert set(members["stages_passed"]) == {passed}
    assert set(members["finished_curriculum"]) == {status == "ok"}
    assert set(members["reached"]) == {reached}
    assert ("2 ended at stage 2 (source=noise)" in results.answer()) == (status != "ok")


def test_a_stage_of_a_mixed_field_has_the_levels_up_to_its_own():
    stages = Curriculum.of(
        SerialRecall(), {"length": [2, 5], "delay": [1, SerialRecall().delay]}, {"length": [1, 2, 5]}
    )
    assert [[task.length for task in stage.tasks] for stage in stages.stages] == [[1, 2], [1, 2, 5]]
    assert {task.delay for task in stages.stages[0].tasks} == {1}


@pytest.mark.parametrize(("delay", "levels"), [(0, [0]), (15, [0, 5, 10, 15]), (50, [0, 5, 10, 20, 30, 40, 50])])
def test_the_curriculum_of_a_tasks_file_leads_up_to_whatever_level_is_set(delay, levels):
    planner = Planner()
    (draft,) = planner.drafts(planner.axes(["task=delayed_match", f"task.delay={delay}"]))
    assert draft.config["protocol"]["curriculum"] == {"delay": levels}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f"{RECALL} task.distractors=9", "ends at 4, but the members are tested at 9"),
        (f"{RECALL} train.stop_below=null train.validation_size=500", "Set train.stop_below"),
        (f"{RECALL} protocol.curriculum.strength=[0.5,1]", "3 of distractors and 2 of strength"),
        (f"{RECALL} protocol.curriculum.distractors=[2,2,4]", "give the same trials"),
        (f"{RECALL} protocol.curriculum.distractor=[1,2,4]", "no number `distractor`"),
        ("task=n_back protocol.curriculum.letters=[3,6]", "changes the task's inputs"),
        ("task=serial_recall train.stop_below=1 protocol.curriculum.length=[1,99]", "not among those"),
        ("task=ax_cpt model=ig protocol.curriculum.distractors=[0,3]", "it is for networks"),
    ],
)
def test_a_curriculum_that_cannot_work_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        Planner().plan(keys.split())
