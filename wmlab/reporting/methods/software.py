"""The sentences on the versions of wmlab, Python and the libraries that the results depend on."""

from collections.abc import Iterator, Sequence
from typing import Any

from wmlab.analysis.words import series
from wmlab.reporting.methods.wording import libraries_of
from wmlab.store.jobs import JobResult
from wmlab.store.provenance import provenance

_LIBRARY_NAMES = {
    "torch": "PyTorch",
    "pytorch-lightning": "PyTorch Lightning",
    "numba": "Numba",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "gymnasium": "Gymnasium",
    "neurogym": "NeuroGym",
    "optuna": "Optuna",
}
_COMMIT_DIGITS = 10
_DIRTY = "-dirty"  # git's mark of a checkout with uncommitted changes


def describe_software(jobs: Sequence[JobResult]) -> Iterator[str]:
    """Give the versions that the jobs ran with, and wmlab's present version if that made the report."""
    recorded = [job for job in jobs if job.provenance]
    if not recorded:
        return
    wmlab_versions = dict.fromkeys(_wmlab_version(job.provenance) for job in recorded)
    versions: dict[str, dict[str, None]] = {name: {} for name in ("python", *_LIBRARY_NAMES)}
    for job in recorded:
        for name in job.provenance["versions"].keys() & _packages_that_mattered(job):
            versions[name][job.provenance["versions"][name]] = None
    packages = [f"{_LIBRARY_NAMES.get(name, 'Python')} {series(used, 'or')}" for name, used in versions.items() if used]
    yield f"The results were computed with {series(wmlab_versions, 'or')}, using {series(packages)}."
    if (present := _wmlab_version(provenance())) not in wmlab_versions:
        yield f"The stored results were later analysed with {present}."


def _packages_that_mattered(job: JobResult) -> set[str]:
    packages = {"python", "numpy", "scipy", *libraries_of(job)}
    if "protocol" in job.config:  # a model ran, and people's trials were not just read
        packages.add("numba")
    if job.tuned_keys:
        packages.add("optuna")
    return packages


def _wmlab_version(record: dict[str, Any]) -> str:
    """Write the version of wmlab in a record of provenance, with its commit if that is known."""
    text = f"wmlab {record['versions']['wmlab']}"
    commit = record.get("git_commit")
    if not commit:
        return text
    changes = ", with uncommitted changes" if commit.endswith(_DIRTY) else ""
    return f"{text} (commit {commit[:_COMMIT_DIGITS]}{changes})"
