"""The curves that jobs add to while they run, as MLflow's metrics under `live/`.

They are apart from the report's curves, which average over members that may be unknown until the job has ended.
"""

from collections.abc import Sequence

from wmlab.core.live_curves import LivePoint, read_points
from wmlab.reporting.workflow import Point
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import Job
from wmlab.tracking.content import safe_name


def live_points(folder: SweepFolder, jobs: Sequence[Job]) -> list[Point]:
    """Return every point that the jobs of one condition have written so far."""
    points = []
    for job in jobs:
        for point in read_points(folder.files(job).live_curves):
            whose = _whose(point, job, jobs)
            points += [(safe_name(f"live/{name}{whose}"), value, point.step) for name, value in point.values.items()]
    return points


def live_bytes(folder: SweepFolder, jobs: Sequence[Job]) -> int:
    """Return the size of the jobs' files of points, which tells cheaply whether any has gained one."""
    paths = [folder.files(job).live_curves for job in jobs]
    return sum(path.stat().st_size for path in paths if path.exists())


def _whose(point: LivePoint, job: Job, jobs: Sequence[Job]) -> str:
    """Return the end of a metric's name, which says whose curve it is, unless that is the whole condition."""
    members = point.members
    if len(jobs) == 1 and members == job.members:
        return ""
    has_several_seeds = any(other.config["seed"] != job.config["seed"] for other in jobs)
    seed = f"seed {job.config['seed']} " if has_several_seeds else ""
    if len(members) == 1:
        return f"/{seed}member {members[0]}"
    return f"/{seed}members {members[0]}-{members[-1]}"
