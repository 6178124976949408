"""What `methods.txt` says of a recovery."""

from collections.abc import Iterator

from wmlab.analysis.words import series
from wmlab.config.parts import seed_behind
from wmlab.reporting.methods.statements import counted
from wmlab.workflows.fit.methods import describe_candidates, describe_seeds
from wmlab.workflows.recover.recovery import LEAST_CORRELATION, Recovery


def describe_recovery(recovery: Recovery) -> Iterator[str]:
    """Say how many participants each model simulated, what was fitted to them, and how recovery was judged."""
    if not recovery.fits_by_source:
        yield "Participants were simulated from the fitted models, but no model could be fitted to its own."
        return
    sizes = [f"{len(fitted.is_counted):,} from “{source}”" for source, fitted in recovery.fits_by_source.items()]
    yield f"Participants were simulated from the fitted models ({series(sizes)}), and each model was fitted to them."
    first_fits = next(iter(recovery.fits_by_source.values()))
    yield from describe_candidates(first_fits)
    yield describe_seeds(seed_behind(job.config["seed"]) for job in first_fits.all_jobs)
    if left_out := sum(int((~fitted.is_counted).sum()) for fitted in recovery.fits_by_source.values()):
        yield f"The analysis left out {counted(left_out, 'simulated participant')} for whom a fit failed."
    if len(recovery.correlations):
        yield (
            "A parameter counted as recovered if Spearman's correlation between its true and its recovered values was "
            f"at least {LEAST_CORRELATION} (with a 95% confidence interval from Fisher's z)."
        )
