"""The translation of sweeps in formats 1 and 2 to the present format, as they are read. Nothing on disk is changed."""

import hashlib
import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from wmlab.core.description import Description
from wmlab.core.objectives import CLASSES, SQUARED_ERROR
from wmlab.store.jobs import PARTS, PEOPLE, PICKLED, TARGET, Cohort, Config, Job, flattened, is_object_node
from wmlab.store.labels import with_labels
from wmlab.store.plans import Outlook, Plan, StoredWorkflow
from wmlab.store.sources import DIGEST_LENGTH

# Classes that have moved: a pattern for the old dotted name, and its replacement. The first match counts.
_MOVES = {
    r"wmlab\.models\.recurrent\.recipe\.Recipe$": "wmlab.models.networks.training_config.TrainingConfig",
    r"wmlab\.models\.recurrent\.": "wmlab.models.networks.",
    r"wmlab\.tasks\.(orientations|n_back|ax_cpt|one_two_ax|decisions|digits)\.": r"wmlab.tasks.sequences.\1.",
    r"wmlab\.tasks\.(card_sorting|sentences|sentence_splits)\.": r"wmlab.tasks.environments.\1.",
}
# Keys that a class has gained, with the values under which it behaves as it did before.
_ADDED: dict[str, Config] = {
    "wmlab.protocols.load_probe.LoadProbe": {
        "state_noise": [],
        "lesions": [],
        "train_on": {},
        "curriculum": {},
        "record_trials": False,
        "shared_trials": True,
        "test_along": False,
        "episodes": 10_000,
    },
    "wmlab.tasks.sequences.n_back.NBack": {"cues": 0},
    "wmlab.tasks.sequences.ax_cpt.AxCpt": {"ay_rate": None, "bx_rate": None, "by_rate": None, "no_go_rate": 0.0},
    "wmlab.models.networks.model.RecurrentModel": {"noise": 0.0, "layers": 1, "rank": None, "activity_cost": 0.0},
    "wmlab.models.networks.model.RateModel": {"layers": 1, "rank": None, "activity_cost": 0.0},
    "wmlab.models.networks.training_config.TrainingConfig": {
        "init_from": None,
        "weight_decay": None,
        "schedule": "constant",
        "warmup": 0,
        "callbacks": {},
    },
    "wmlab.protocols.holdout.Holdout": {"record_trials": False},
    "wmlab.protocols.rounds.Rounds": {"record_trials": False, "test_on": {}, "practice": 0},
    "wmlab.protocols.episodes.Episodes": {"test_on": {}, "practice": 0},
    "wmlab.protocols.blocks.Blocks": {"test_on": {}, "practice": 0},
    "wmlab.protocols.generalization.Generalization": {"record_trials": False},
    "wmlab.tasks.environments.card_sorting.CardSorting": {
        "validity": 1.0,
        "block": None,
        "schedule": [],
        "phase": 8000,
    },
    "wmlab.models.ntask.model.NTaskLearning": {"discount": 0.9, "trace_decay": 0.5},
    "wmlab.models.stripes.model.StripeGating": {"gates_see_memory": False},
}


def present_name(path: str) -> str:
    """Return today's dotted name for a class that a stored config or pickle names."""
    for old_pattern, replacement in _MOVES.items():
        if re.match(old_pattern, path):
            return re.sub(old_pattern, replacement, path)
    return path


def with_present_names(node: Any) -> Any:
    """Return a config with its classes named, and its objects described, as they are now. No setting is added."""
    if is_object_node(node):
        return node if "modules" in node else _with_present_object_keys(node)
    if not isinstance(node, dict):
        return node
    return {
        key: present_name(str(child)) if key == TARGET else with_present_names(child) for key, child in node.items()
    }


def _with_present_object_keys(node: Config) -> Config:
    """Return the node of an object that was stored with an older kind of digest, as it would be described now.

    That digest missed what a class closed over, so only the same pickle can be taken for the same object.
    """
    state = hashlib.sha256(node[PICKLED].encode()).hexdigest()[:DIGEST_LENGTH]
    return node | {"state": state, "attributes": {}, "modules": []}


def present_config(stored: Config) -> Config:
    """Return a stored job's config, with the values that make today's classes do what that job's did."""
    return _with_added_keys(with_present_names(stored))


def _with_added_keys(node: Any) -> Any:
    """Return a config with the keys that its classes have gained since it was stored."""
    if not isinstance(node, dict):
        return node
    node = {key: _with_added_keys(child) for key, child in node.items()}
    added = _ADDED.get(node.get(TARGET, ""), {})
    return node | {key: value for key, value in added.items() if key not in node}


def plan_of_format_1(manifest: dict[str, Any]) -> Plan:
    """Return the plan in a manifest of format 1, by way of format 2.

    Format 1 recorded the explicit keys and the code once for the whole sweep, where each job now has its own.
    """
    saved = dict(manifest["plan"])
    explicit = saved.pop("typed_keys")
    jobs = []
    for saved_job in saved["jobs"]:
        config = present_config(saved_job["config"])
        job = Job(**saved_job | {"config": _with_reproduction_notes(config)}, explicit=explicit)
        jobs.append(replace(job, code=_code_of_job(config, manifest["code"])))
    return plan_of_format_2(saved | {"jobs": [asdict(job) for job in with_labels(jobs)]})


def plan_of_format_2(saved: dict[str, Any]) -> Plan:
    """Return a plan of format 2, in which each workflow had fields of its own, with that state in `workflow`."""
    jobs = [_job_of_format_2(job) for job in saved["jobs"]]
    general = {key: saved[key] for key in ("command", "launcher", "tracking", "import_dirs")}
    plan = Plan(**general, jobs=jobs, later_commands=saved.get("extensions", []))
    if saved.get("judges_claims"):
        return replace(plan, workflow=StoredWorkflow("reproduce", files=["claims.csv"], subject="reproduce"))
    if search := saved.get("search"):
        # The workflow gets no settings, as only the version that began a sweep can go on with it.
        winners = [_job_of_format_2(condition["job"]) for condition in search["conditions"]]
        outlook = Outlook("a search", "searching", winners, [(1, job) for job in winners])
        return replace(plan, workflow=StoredWorkflow("tune", files=["search.csv"], outlook=outlook))
    if any("score" in job.notes for job in jobs):
        return replace(plan, workflow=StoredWorkflow("score", files=["scorecard.csv", "calibration.csv"]))
    return plan


def _job_of_format_2(saved: dict[str, Any]) -> Job:
    """Return the job with the keys gained since, and with its workflows' notes, which were in `search` and `about`."""
    job = Job(**{key: value for key, value in saved.items() if key != "search"})
    job = replace(job, config=_with_added_keys(job.config))
    if job.choices.get("model") == PEOPLE:  # such a job held one whole file, with no conditions or groups
        job = replace(job, cohort=Cohort(source=job.code["data"]))
    about = job.config.get("about", {})
    search = saved.get("search")
    notes = {}
    if search:
        notes["tune"] = search
    if "scorecard" in about:
        notes["score"] = about["scorecard"] | {"is_quick": about["quick_run"]}
    if "command" in about:
        notes["reproduce"] = {
            "is_quick": about["quick_run"],
            "overrides": about["overrides"],
            "changed": about["changed"],
        }
    if about.get("added"):
        notes["extend"] = {}
    tuned_keys = list(search["intervals"]) if search else []
    return replace(
        job, notes=notes, tuned_keys=tuned_keys, was_added="extend" in notes, command=about.get("command", "")
    )


def description_of_format_1(
    job: Job, tables: dict[str, pd.DataFrame], weights: Callable[[], dict[str, np.ndarray]]
) -> Description:
    """Return the description that a job of format 1 would have today, as that format saved none.

    Only wmlab's own classes contribute. No class of a user's is loaded.
    """
    from wmlab.models.networks.cells import GatedCell
    from wmlab.models.ntask.model import NTaskLearning
    from wmlab.models.stripes.model import StripeGating
    from wmlab.tasks.sequences.orientations import Orientations

    description = _protocol_description_of_format_1(job, tables["members"], weights)
    nodes = [job.config[key] for key in PARTS if key in job.config]
    for part_class in (GatedCell, NTaskLearning, StripeGating, Orientations):
        if any(_is_node_of(part_class, node) for node in nodes):
            description |= Description.of(part_class, "model")
    return description


def _protocol_description_of_format_1(
    job: Job, members: pd.DataFrame, weights: Callable[[], dict[str, np.ndarray]]
) -> Description:
    """Return what the job's protocol would declare, inferring the task's properties from the stored results."""
    from wmlab.protocols import card_records, generalization, holdout, load_probe

    protocol = job.config["protocol"][TARGET].rpartition(".")[2]
    if protocol in ("LoadProbe", "Holdout"):
        objective = SQUARED_ERROR if "mse" in members else CLASSES
        outputs = weights()["readout_bias"].shape[-1] if objective.classifies else 1
        describe: Any = load_probe.describe_load_probe if protocol == "LoadProbe" else holdout.describe_holdout
        return describe(objective, outputs)
    if protocol == "Generalization":
        possible_answers = round(1 / members["chance"].iloc[0])
        return generalization.describe_generalization(possible_answers)
    return card_records.DESCRIPTION


def _is_node_of(part_class: type, node: Config) -> bool:
    """Return whether a node names this class, or holds an object of it. Format 1 numbered objects, as in `Name_2`."""
    if node.get(TARGET) == f"{part_class.__module__}.{part_class.__name__}":
        return True
    return re.sub(r"_\d+$", "", node.get("name", "")) == part_class.__name__


def idle_keys_of_format_1(job: Job) -> tuple[str, ...]:
    """Return the settings that had no effect on a job of format 1, as that format did not record them."""
    train, model = job.config.get("train", {}), job.config["model"]
    protocol = job.config["protocol"][TARGET].rpartition(".")[2]
    is_online = protocol == "Rounds"  # a network then took one step after each trial
    has_plateaus = train.get("plateau_patience") is not None
    needs_validation = has_plateaus or train.get("stop_below") is not None
    offline_keys = tuple(f"train.{name}" for name in train if name not in ("optimizer", "lr", "momentum", "clip"))
    is_idle = {
        ("protocol.episodes",): True,
        ("task.phase", *offline_keys): is_online,
        ("train.momentum",): train.get("optimizer") == "adam",
        ("train.plateau_factor", "train.min_lr"): not has_plateaus,
        ("train.validation_size",): protocol != "LoadProbe" or not needs_validation,
        ("protocol.window",): not train,
        ("protocol.epochs",): bool(train),
        ("model.discount", "model.trace_decay"): model.get(TARGET, "").endswith(".NTaskLearning"),
        ("model.role_in_readout",): model.get("output_gates"),
        ("model.readout_lr", "model.temperature"): model.get("assumed_action"),
    }
    return tuple(key for keys, applies in is_idle.items() if applies for key in keys)


def criterion_before_format_3(job: Job) -> str:
    """Return the rule by which a stored job's members were marked as having learned. Formats 1 and 2 omit it."""
    protocol = job.config.get("protocol", {})
    if "learned_below" in protocol:
        return f"its error is below {protocol['learned_below']:g} of that of the best constant answer"
    if "criterion" in protocol:
        return f"it is right on {protocol['criterion']:.0%} of the queries about its training sentences"
    if "max_steps" in protocol:
        return "its late returns are three standard errors above chance"
    if "rounds" in protocol:
        return "it makes under 0.9 of a guesser's errors" if job.config["task"].get("block") else "it finished its run"
    return ""


def _code_of_job(config: Config, code_of_sweep: dict[str, str]) -> dict[str, str]:
    """Return a job's share of the code recorded for its sweep. The user's files count only if it has a user's part."""
    targets = [value for key, value in flattened(config).items() if key.endswith(TARGET)]
    has_objects = any(map(is_object_node, config.values()))
    has_user_parts = has_objects or not all(target.startswith("wmlab.") for target in targets)
    return {name: digest for name, digest in code_of_sweep.items() if has_user_parts or not name.endswith(".py")}


def _with_reproduction_notes(config: Config) -> Config:
    """Return a config of format 1 with the notes that format 2 kept in `about`, if it is from a reproduction.

    Format 1 noted changes to the task and the model. Those to the training and the protocol are read from the command.
    """
    about = config.get("about", {})
    if "command" not in about:
        return config
    overrides = [word.lstrip("+") for word in shlex.split(about["command"]) if "=" in word]
    unnoted_changes = [text for text in overrides if text.startswith(("train", "protocol"))]
    last_override_of_key = {text.partition("=")[0]: text for text in [*about.get("scaled_down", []), *overrides]}
    notes = {
        "changed": [*about["changed"], *unnoted_changes],
        "quick_run": "scaled_down" in about,
        "overrides": [text for key, text in last_override_of_key.items() if key.startswith((*PARTS, "seed"))],
    }
    return config | {"about": about | notes}
