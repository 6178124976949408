"""What figures, tables and sentences call keys and values: the user's names first, and then the usual ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from wmlab.analysis.words import is_number, label_in_sentence, listed, value_text
from wmlab.core.errors import UserError, suggest
from wmlab.store.identity import grouped, task_names
from wmlab.store.jobs import PEOPLE, TARGET, JobConfig, JobResult, Labels, as_text, describe, flattened
from wmlab.store.usual_names import KeyWords, key_words, usual_names

MODEL_KEYS = ("model", "gating")  # together they choose the model
_NAMED_GROUPS = (*MODEL_KEYS, "task", "protocol")
_ARTICLE = "the "
_TRAIN_ON = "protocol.train_on."
_TRAINING_ON = "training on "
_MOST_VALUES = 4  # more numbers than this are named by their range
_MOST_TRAINED_LEVELS = 3  # more levels than this are named by their range


@dataclass(frozen=True)
class Names:
    """The names to show for keys and values. Whatever has no other name is shown as it is in the settings."""

    renamings: Mapping[str, str] = field(default_factory=dict)  # each new name, by `KEY=VALUE` or by `KEY`
    usual: Mapping[str, str] = field(default_factory=dict)  # the usual names that are true here, by `KEY=VALUE`
    axis_labels: Mapping[str, str] | None = None  # the label of each probe and factor; None leaves all keys as they are
    words: Mapping[str, KeyWords] = field(default_factory=dict)  # the usual words that are true here, by key

    @classmethod
    def checked(cls, renamings: Mapping[str, str], labels_of_jobs: Iterable[Labels]) -> Self:
        """Return these names, after checking that each renames something that the jobs have, and that none clash."""
        settings = dict.fromkeys((key, as_text(value)) for labels in labels_of_jobs for key, value in labels.items())
        renamable = [f"{key}={value}" for key, value in settings]
        renamable += dict.fromkeys(key for key, _ in settings)
        for old, new in renamings.items():
            if old not in renamable:
                raise UserError(f"There is no {old} to rename. {suggest(str(old), renamable)}")
            if not (isinstance(new, str) and new.strip()):
                raise UserError(f"The new name of {old} must be some text, not {new!r}.")
        names = cls({old: " ".join(new.split()) for old, new in renamings.items()})
        names._require_distinct(settings)
        return names

    def for_jobs(self, jobs: Sequence[JobResult]) -> Self:
        """Add the usual names that are true of all of these jobs, and the words for their keys.

        A usual name that the user has given to something else is left out.
        """
        true_names = _true_names(jobs) | _names_of_users_cells(jobs)
        unnamed = {value for job in jobs for key, value in job.choices.items() if f"{key}={value}" not in true_names}
        taken = {*self.renamings.values(), *unnamed}
        usual = {option: name for option, name in true_names.items() if _bare(name) not in taken}
        axis_labels = {name: job.description.axis_label(name) for job in jobs for name in _factors_of(job)}
        tasks = {job.configured(f"task.{TARGET}") for job in jobs}
        words = {key: entry for key, entry in key_words().items() if not entry.task or tasks == {entry.task}}
        names = replace(self, usual=usual, axis_labels=axis_labels, words=words)
        usual = usual | names._named_by_their_gating(jobs, taken)
        for key in dict.fromkeys(key for job in jobs for key in job.labels if key.startswith(_TRAIN_ON)):
            usual |= names._named_by_trained_levels(key, jobs)
            words = words | {key: KeyWords(f"{names.key(_trained_field(key)).removeprefix('task.')} in training")}
        return replace(names, usual=usual, words=words)

    @property
    def literal(self) -> "Names":
        """The user's names alone. The columns of a CSV file use these, so that programs find the settings there."""
        return Names(self.renamings)

    def key(self, key: str) -> str:
        """Return the name to show for a key."""
        words = self._words(key)
        return words.name if words else self.renamings.get(key, key)

    def key_in_full(self, key: str) -> str:
        """Return the name of a key for its first mention, with any abbreviation spelled out."""
        words = self._words(key)
        return words.in_full if words and words.in_full else self.key(key)

    def plural(self, key: str) -> str:
        """Return what several values of a key are called, as in "models", "numbers of layers" or "values of KEY"."""
        if key in _NAMED_GROUPS and key not in self.renamings:
            return f"{key}s"
        words = self._words(key)
        return f"{'numbers' if words and words.counts else 'values'} of {self.key(key)}"

    def value(self, key: str, value: Any) -> str:
        """Return the name to show for one value of a key."""
        option = f"{key}={as_text(value)}"
        return self.renamings.get(option) or _bare(self.usual.get(option, "")) or as_text(value)

    def value_after_key(self, key: str, value: Any) -> str:
        """Return the name of a value for a list that follows the name of its key, which it then need not repeat."""
        return self.value(key, value).removeprefix(_TRAINING_ON)

    def values_after_key(self, key: str, values: Sequence[Any]) -> str:
        """List the distinct values of a key, to follow its name. Of many numbers, give the range."""
        if len(values) <= _MOST_VALUES or not all(map(is_number, values)):
            return listed(self.value_after_key(key, value) for value in values)
        span = f"{value_text(min(values))} to {value_text(max(values))}"
        is_run = all(float(value).is_integer() for value in values) and max(values) - min(values) == len(values) - 1
        return span if is_run else f"{len(values)} values from {span}"

    def axis_title(self, probe: str, declared: str) -> str:
        """Return the title of a probe's axis: the user's name, the usual one, or else the one that was `declared`."""
        usual_title = self.words[probe].axis if probe in self.words else ""
        return self.renamings.get(probe) or usual_title or declared

    def with_setting(self, key: str, value: Any) -> str:
        """Write a value's name with the setting that it stands for, as in "subLSTM (gating=sub)"."""
        option = f"{key}={as_text(value)}"
        return f"{self.value(key, value)} ({option})" if self._has_name(option) else option

    def values(self, labels: Mapping[str, Any]) -> str:
        """Write the labels' values without their keys, for a tick of an axis."""
        model, others = self._split_off_model(labels)
        texts = [_bare(model)] if model else []
        return ", ".join([*texts, *(self.value(key, value) for key, value in others.items())])

    def describe(self, labels: Mapping[str, Any]) -> str:
        """Write the labels for a legend or a heading, as in "subLSTM, 50 hidden units" or "KEY=VALUE KEY=VALUE"."""
        model, others = self._split_off_model(labels)
        texts = [_bare(model)] if model else []
        for key, value in others.items():
            is_named = self._has_name(f"{key}={as_text(value)}")
            texts.append(self.value(key, value) if is_named else self._one_setting(key, value))
        are_all_settings = not self.renamings and " ".join(texts) == describe(labels)
        return (" " if are_all_settings else ", ").join(texts)

    def phrase(self, labels: Mapping[str, Any]) -> str:
        """Write the labels for running text, as in "the subLSTM with 50 hidden units"."""
        if len(labels) > 1 and f"protocol={labels.get('protocol')}" in self.usual:
            tested = self.phrase({key: value for key, value in labels.items() if key != "protocol"})
            return f"{tested} on {self._one_setting('protocol', labels['protocol'])}"
        model, others = self._split_off_model(labels)
        models = [model] if model else []
        settings: list[str] = []
        for key, value in others.items():
            (models if key in MODEL_KEYS else settings).append(self._one_setting(key, value))
        if models:
            return " with ".join(filter(None, [" ".join(models), listed(settings)]))
        return f"{settings[0]} with {listed(settings[1:])}" if len(settings) > 1 else "".join(settings)

    def levels(self, key: str, levels: Sequence[Any], most: int = 8) -> str:
        """Write some values of one key or probe, as in "23 and 98 items", "set size 4" or "KEY=A and B"."""
        texts = listed(map(value_text, levels), most)
        return self._with_words(key, levels, texts)

    def span(self, key: str, lowest: float, highest: float) -> str:
        """Write a range of one key's values, as in "4 to 48 items"."""
        return self._with_words(key, [lowest, highest], f"{value_text(lowest)} to {value_text(highest)}")

    @staticmethod
    def model_labels(job: JobConfig) -> Labels:
        """Return the options that choose a job's model, whether or not they were swept."""
        return {key: job.choices[key] for key in MODEL_KEYS if key in job.choices}

    def task(self, job: JobConfig) -> str:
        """Name a job's task for running text, as in "the addition task"."""
        option = job.choices.get("task", "")
        if tasks := task_names(job):
            return f"{len(tasks)} tasks at once ({listed(tasks)})"
        if self._has_name(f"task={option}"):
            return self._one_setting("task", option)
        environment = "" if "task.env" in job.labels else job.configured("task.env")
        return f"the task {environment or option}".strip()

    def _has_name(self, option: str) -> bool:
        return option in self.renamings or option in self.usual

    def _one_setting(self, key: str, value: Any) -> str:
        """Write one key's value for running text, with the article if its name has one."""
        option = f"{key}={as_text(value)}"
        return self.renamings.get(option) or self.usual.get(option) or self._with_words(key, [value], as_text(value))

    def _with_words(self, key: str, levels: Sequence[Any], text: str) -> str:
        """Put the words for a key around the text of its levels."""
        words = self._words(key)
        if not (words and all(map(is_number, levels))):
            return f"{self.renamings.get(key, key)}={text}"
        if words.counts and all(float(level).is_integer() for level in levels):
            return f"{text} {words.counts}" if list(levels) == [1] else f"{text} {words.counts}s"
        return words.level.format(text) if words.level else f"{words.name} {text}"

    def _words(self, key: str) -> KeyWords | None:
        """Return the words for a common key, for a field of the task, or for a factor. Other keys have none."""
        if self.axis_labels is None or key in self.renamings:
            return None
        name = key.removeprefix("task.")
        if name in self.words or "." in name:
            return self.words.get(name)
        if name == key and name not in self.axis_labels:
            return None
        label = self.axis_labels.get(name, "").partition(",")[0]
        words = label_in_sentence(label) if len(name) > 1 else name
        return KeyWords(words or name.replace("_", " "), level=f"{name} = {{}}" if len(name) == 1 else "")

    def _split_off_model(self, labels: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        """Return one name for the labels' model and gating together, if they have one, and the remaining labels."""
        model = f"model={labels.get('model')}"
        if "gating" not in labels or model in self.renamings or model not in self.usual or model not in usual_names():
            return "", labels
        before_gating = usual_names()[model].before_gating
        if before_gating is None:
            return "", labels
        name = self._one_setting("gating", labels["gating"])
        if before_gating:
            name = f"{_ARTICLE}{before_gating} {_bare(name)}"
        return name, {key: value for key, value in labels.items() if key not in MODEL_KEYS}

    def _named_by_their_gating(self, jobs: Sequence[JobConfig], taken: set[str]) -> dict[str, str]:
        """Return a name such as "the LSTM" for each model whose jobs all have the same, named gating."""
        names = {}
        for first, *others in grouped(jobs, lambda job: job.choices.get("model")):
            labels = self.model_labels(first)
            has_one_gating = all(self.model_labels(job) == labels for job in others)
            name, _ = self._split_off_model(labels)
            if name and has_one_gating and self._has_name(f"gating={labels['gating']}") and _bare(name) not in taken:
                names[f"model={labels['model']}"] = name
        return names

    def _named_by_trained_levels(self, key: str, jobs: Sequence[JobConfig]) -> dict[str, str]:
        """Return a name such as "training on 8 to 48 items" for each value of a key under `protocol.train_on`."""
        task_key = _trained_field(key)
        levels_by_option: dict[str, list[Any]] = {}
        for first, *others in grouped([job for job in jobs if key in job.labels], lambda job: as_text(job.labels[key])):
            levels = _trained_levels(key, first)
            if levels and all(_trained_levels(key, job) == levels for job in others):
                levels_by_option[f"{key}={as_text(first.labels[key])}"] = levels
        in_full = {option: self.levels(task_key, levels, len(levels)) for option, levels in levels_by_option.items()}
        in_short = in_full | {
            option: self.span(task_key, min(levels), max(levels))
            for option, levels in levels_by_option.items()
            if len(levels) > _MOST_TRAINED_LEVELS and all(map(is_number, levels))
        }
        distinct = next((texts for texts in (in_short, in_full) if len(set(texts.values())) == len(texts)), {})
        return {option: _TRAINING_ON + text for option, text in distinct.items()}

    def _require_distinct(self, settings: Iterable[tuple[str, str]]) -> None:
        """Raise if two values of one key would be shown under the same name. Each setting is a key and a value."""
        value_by_name: dict[tuple[str, str], str] = {}
        for key, value in settings:
            first_value = value_by_name.setdefault((key, self.value(key, value)), value)
            if first_value != value:
                raise UserError(
                    f"{key}={first_value} and {key}={value} would have the same name, and could not be told apart. "
                    "Give each a name of its own."
                )


def _true_names(jobs: Sequence[JobConfig]) -> dict[str, str]:
    """Return the usual name of each option that is, in every job that chose it, what that name stands for."""
    is_true: dict[str, bool] = {}
    for job in jobs:
        for group in _NAMED_GROUPS:
            option = f"{group}={job.choices.get(group)}"
            if option in usual_names():
                is_true[option] = is_true.get(option, True) and usual_names()[option].is_true_of(job, group)
    names = {option: usual_names()[option].name for option, holds in is_true.items() if holds}
    return names | {f"model={PEOPLE}": PEOPLE}


def _names_of_users_cells(jobs: Sequence[JobConfig]) -> dict[str, str]:
    """Return a name such as "the coupled cell" for each swept gating that is a user's file with a one-word name."""
    gatings = {str(job.labels["gating"]) for job in jobs if "gating" in job.labels and "gating" in job.choices}
    words = [gating for gating in gatings if re.fullmatch("[a-z]+", gating) and "cell" not in gating]
    return {f"gating={word}": f"{_ARTICLE}{word} cell" for word in words if f"gating={word}" not in usual_names()}


def _trained_field(key: str) -> str:
    """Return the key of the task's field whose levels are listed by this key under `protocol.train_on`."""
    return f"task.{key.removeprefix(_TRAIN_ON)}"


def _trained_levels(key: str, job: JobConfig) -> list[Any]:
    """Return the levels that a job lists under this key, or else its task's one level. Return none if not known."""
    settings = flattened(job.config)
    if levels := settings.get(key):
        return list(levels)
    level = settings.get(_trained_field(key))
    return [] if level is None or job.config.get("protocol", {}).get("curriculum") else [level]


def _factors_of(job: JobResult) -> list[str]:
    """Return the names of whatever has levels in a job: its probes, and the factors of its people and its measures."""
    description = job.description
    probes = job.tables["probe"]["probe"].unique() if "probe" in job.tables else ()
    of_people = job.cohort.factors if job.cohort else ()
    of_measures = [name for measure in description.measures for name in measure.within]
    return [*description.axis_labels, *probes, *of_people, *of_measures]


def _bare(name: str) -> str:
    """Return a name without its article."""
    return name.removeprefix(_ARTICLE)
