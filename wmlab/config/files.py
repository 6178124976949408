"""The YAML files that Hydra composes: the built-in ones and the user's, as clean copies in one folder."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from wmlab.core.errors import UserError
from wmlab.core.locations import CONFIGS
from wmlab.store.config_nodes import TARGET, Config
from wmlab.store.job_files import PROVENANCE

GROUPS = ("task", "model", "gating", "protocol", "experiment", "tracking", "launcher")
ANY_TASK = "_any"  # the option that a task from Python is composed with
_GLOBAL_HEADER = "# @package _global_\n"  # tells Hydra that a file's keys start at the root of the config
_GLOBAL_GROUPS = ("experiment", "launcher", "task")  # the keys of their files usually start at the root
_SURPRISING_NUMBER = re.compile(r"[-+]?(0\d+|\d+(:\d+)+)")  # YAML reads 050 as 40, and 1:30 as 90
_LONGEST_YAML_ERROR = 300  # characters


class ConfigFiles:
    """A temporary folder with a copy of every config file, which is all that Hydra searches.

    A file's name is its path within its config folder, without the suffix, such as `model/rnn`.

    Args:
        folders: The user's config folders.
        primary: A file to start from in place of the built-in `config.yaml`.

    Attributes:
        folder: The temporary folder.
        folders: The folders that the files come from.
        paths: The original of each file, by name.
        primary: The name of the file to start from.
        is_stored_job: Whether that file is the config of a finished job.
        groups: The names of all config groups, except Hydra's own.
    """

    def __init__(self, folders: Sequence[Path] = (), primary: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="wmlab-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.paths = {_name_within(CONFIGS, path): path for path in CONFIGS.rglob("*.yaml")}
        self.folders = [CONFIGS, *folders]
        self._contents: dict[str, Config] = {}
        self._problems: dict[str, UserError] = {}
        self._descriptions: dict[str, str] = {}
        self.primary = "_primary" if primary else "config"
        self.is_stored_job = primary is not None and primary.with_name(PROVENANCE).exists()
        for name, path in self.paths.items():
            self._write_copy(name, path.read_text(encoding="utf-8"))
        self._write_copy(f"task/{ANY_TASK}", _as_whole_task({}))
        for folder in folders:
            replaced_by_primary = (primary, folder / "config.yaml") if primary else ()
            for path in _yaml_files_in(folder):
                if path not in replaced_by_primary:
                    self._add_user_file(_name_within(folder, path), path)
        if primary:
            self._add_user_file(self.primary, primary)
        self.groups = {name.partition("/")[0] for name in self.paths if "/" in name} - {"hydra"}

    def options(self, group: str) -> list[str]:
        """Return a group's options in alphabetical order, except those that start with an underscore."""
        names = [name.removeprefix(f"{group}/") for name in self.paths if name.startswith(f"{group}/")]
        return sorted(name for name in names if not name.startswith("_"))

    def content(self, name: str) -> Config:
        """Return a file's keys and values. A faulty file raises only here, so it does no harm unless it is used."""
        if name in self._problems:
            raise self._problems[name]
        if name not in self._contents:
            self._contents[name] = _parse_yaml((self.folder / f"{name}.yaml").read_text(encoding="utf-8"))
        return self._contents[name]

    def description(self, name: str) -> str:
        """Return a file's first comment, or what is wrong with the file if it is faulty."""
        if name in self._problems:
            return str(self._problems[name])
        if name not in self._descriptions:  # cached, as each job of a sweep asks
            comment = re.search(r"^# (?!@package)(.*)", self.paths[name].read_text(encoding="utf-8-sig"), re.MULTILINE)
            self._descriptions[name] = comment[1] if comment else ""
        return self._descriptions[name]

    def _add_user_file(self, name: str, path: Path) -> None:
        """Copy one of the user's files. A faulty one gets an empty stand-in, and its error is kept for `content`."""
        if name in self.paths:
            owner = "built-in" if self.paths[name].is_relative_to(CONFIGS) else "other"
            raise UserError(f"{path} would be hidden by the {owner} {name}. Rename your file.")
        self.paths[name] = path
        group = name.partition("/")[0]
        try:
            self._write_copy(name, _clean_text(group, path))
        except UserError as problem:
            self._problems[name] = problem
            self._write_copy(name, _as_whole_task({}) if name.startswith("task/") else "")

    def _write_copy(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{name}.yaml").write_text(text, encoding="utf-8")


def as_yaml(config: Any) -> str:
    """Return a config as YAML text, in the form that Hydra prints."""
    return OmegaConf.to_yaml(OmegaConf.create(config))


def _yaml_files_in(folder: Path) -> list[Path]:
    """Return the YAML files at the top of a config folder and anywhere within its groups, except hidden ones.

    A subfolder is a group if wmlab has a group of that name, or if it holds YAML files itself.
    """
    if not folder.is_dir():
        raise UserError(f"--config-dir {folder} is not a folder.")
    groups = {path.parent.name for path in folder.glob("[!.]*/[!.]*.y*ml")} | {*GROUPS, "hydra"}
    paths = list(folder.glob("*.y*ml"))
    for group in groups:
        paths += (folder / group).rglob("*.y*ml")
    visible = [path for path in paths if not any(word.startswith(".") for word in path.relative_to(folder).parts)]
    return [path for path in sorted(visible) if path.suffix in (".yaml", ".yml") and path.is_file()]


def _name_within(folder: Path, path: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


def _clean_text(group: str, path: Path) -> str:
    """Check one of the user's files, and return its text with the `@package` line that Hydra needs first.

    Hydra misses that line behind a byte-order mark or a `---`, and without the line most files would have no effect.
    """
    text, content = _read_user_file(path)
    if group == "experiment" and all(TARGET in (content.get(part) or ()) for part in ("task", "protocol")):
        raise UserError(f"{path} is a whole job. Run it with --config-path {path.parent} --config-name {path.stem}.")
    if header := re.search(r"^#\s*@package.*", text, re.MULTILINE):
        return f"{header[0]}\n{text}"
    if group == "task" and TARGET in content:
        return _as_whole_task(content)
    starts_at_root = group in _GLOBAL_GROUPS or (group in GROUPS and group in content)
    return _GLOBAL_HEADER + text if starts_at_root else text


def _read_user_file(path: Path) -> tuple[str, Config]:
    """Return a file's text and its content. Raise unless it is a YAML mapping whose numbers mean what they seem to."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        unquoted_tokens = [token for token in yaml.scan(text) if isinstance(token, yaml.ScalarToken) and token.plain]
        content = _parse_yaml(text)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        reason = " ".join(str(error).split())[:_LONGEST_YAML_ERROR]
        raise UserError(f"{path} is not valid YAML: {reason}") from None
    for token in unquoted_tokens:
        if not _SURPRISING_NUMBER.fullmatch(token.value):
            continue
        value = yaml.safe_load(token.value)
        if value != token.value:
            raise UserError(
                f"{path}, line {token.start_mark.line + 1}: YAML reads {token.value} as {value}. "
                "Write the number plainly, or put it in quotes if it is text."
            )
    if not isinstance(content, dict) or not content:
        raise UserError(f"{path} sets nothing. It must hold keys and values.")
    return text, content


def _as_whole_task(node: Config) -> str:
    """Return the text of a task's file that holds this task, with the usual model and protocol."""
    defaults = ["_self_", {"/model": "rnn"}, {"/protocol": "load_probe"}]
    return _GLOBAL_HEADER + as_yaml({"defaults": defaults, "task": node})


def _parse_yaml(text: str) -> Any:
    return OmegaConf.to_container(OmegaConf.create(text))
