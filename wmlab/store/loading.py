"""The results of finished jobs, read from sweeps' folders. Nothing in a folder is imported or run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wmlab.core.errors import UserError
from wmlab.store import migration, result_files
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import canonical, grouped, identity_of_training
from wmlab.store.jobs import Job, JobResult, describe
from wmlab.store.labels import with_labels


def read_job(folder: SweepFolder, job: Job) -> JobResult:
    """Read the tables and the description of a finished job. Its weights are read only when they are asked for."""
    path = folder.files(job).result
    provenance = result_files.read_provenance(path)
    tables = result_files.read_tables(path, provenance["tables"])
    read_weights = partial(result_files.read_weights, path)
    version = folder.manifest["format_version"]
    if version == 1:
        description = migration.description_of_format_1(job, tables, read_weights)
        description = replace(description, idle_keys=migration.idle_keys_of_format_1(job))
    else:
        description = result_files.read_description(path)
    if version < 3:
        description = replace(description, criterion=migration.criterion_before_format_3(job))
    return job.with_result(tables, read_weights, description, provenance)


def read_jobs(folders: Sequence[SweepFolder]) -> list[JobResult]:
    """Read every finished job of these sweeps. The jobs of several sweeps are labelled anew, as if they were of one."""
    sweeps = [_read_finished_jobs(folder) for folder in folders]
    if len(sweeps) == 1:
        return sweeps[0]
    _require_different_members(folders, sweeps)
    return with_labels([job for jobs in sweeps for job in jobs])


def _read_finished_jobs(folder: SweepFolder) -> list[JobResult]:
    """Read a sweep's finished jobs, ordered so that members added later follow the others of their condition."""
    equally_labelled = grouped(folder.jobs("finished"), lambda job: canonical(job.labels))
    return [read_job(folder, job) for jobs in equally_labelled for job in jobs]


def _require_different_members(folders: Sequence[SweepFolder], sweeps: Sequence[Sequence[JobResult]]) -> None:
    """Raise if two sweeps hold the same member: one with the same training, seed and number."""
    sweep_of_member: dict[tuple[str, int, int], int] = {}
    for index, jobs in enumerate(sweeps):
        for job in jobs:
            training = identity_of_training(job)
            seed = job.config["seed"]
            for member in job.tables["members"]["member"]:
                first_index = sweep_of_member.setdefault((training, seed, member), index)
                if first_index != index:
                    raise UserError(
                        f"{folders[first_index].path} and {folders[index].path} hold the same members "
                        f"({describe(job.labels | {'seed': seed})}, member {member}), which would be counted twice. "
                        "For new members, run again with another seed."
                    )
