"""The time estimate, on the progress of real sweeps that is played back to it. No test reads a clock."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
import pytest

from wmlab.cli import times
from wmlab.cli.compiling import NOTICE, WorkingClock
from wmlab.cli.forecast import Forecast, TimeToGo
from wmlab.config.planner import Planner
from wmlab.core.work_done import ChunkedProgress, WorkDone
from wmlab.running.execution import compute

REPORTS_PER_JOB = 40
SHORTEST_TIME_THAT_MATTERS = 10  # An estimate of 2 s for 7 s misleads nobody.


class RecordedJob(NamedTuple):
    """What a real job did, in seconds of one core."""

    model: str
    nominal: float
    training: float
    testing: float = 0
    test_share: float = 0  # as the job's cost stated it
    budget: int = 1  # more than 1 if members may stop early
    ends: tuple[int, ...] = (1,) * 10  # the epoch after which each member stopped
    together: bool = True  # whether the members trained side by side, as a cell's networks do


SUB = RecordedJob("rnn", 272, 40.4, 7.4, 0.037, 200, (47, 41, 49, 54, 43, 43, 47, 41, 36, 42))
MULT = RecordedJob("rnn", 272, 11.0, 7.3, 0.037, 200, (10, 15, 12, 16, 13, 13, 14, 12, 12, 13))
NEVER_STOPPING = RecordedJob("rnn", 54.7, 34.7, 1.5, 0.037, 200, (200, 200))
FITS = {"slots": (3.3, 2.3), "averaging": (4.2, 3.2), "equal": (1.7, 1.5), "variable": (4.5, 4.1), "tcc": (3.5, 2.6)}
SHORT_JOBS = {"ntl": (2.1, 2.7), "ntl_belief": (2.8, 3.5), "ideal": (0.4, 0.3)}
SIZES = [(1.8, 0.8, 0.4), (9.7, 4.5, 1.6), (91.8, 52.7, 15.2)]
FORESEEABLE_SWEEPS = {
    "no early stopping": [RecordedJob("rnn", 24.3, 11.9, 4.4, 0.218), RecordedJob("rnn", 24.3, 12.4, 4.7, 0.218)],
    "unequal jobs": [RecordedJob("rnn", *seconds, 0.218) for seconds in SIZES],
    "many short jobs": [RecordedJob(model, *seconds) for model, seconds in SHORT_JOBS.items() for _ in range(5)],
    "agents on sentences": [RecordedJob("ntl", 28.9, 50.7, budget=100, ends=(100,) * 30, together=False)],
    "fits": [RecordedJob(model, *seconds, together=False) for model, seconds in FITS.items()],
    "tune": [RecordedJob("rnn", 3.5, 1.7)] * 16 + [RecordedJob("rnn", 8.3, 4.0, 1.5, 0.218)] * 2,
}


@cache
def any_job():
    return Planner().plan(["task=wcst"])[0].jobs[0]


def job_of(model, number, nominal_seconds, least_share=1):
    return replace(any_job(), number=number, flops=nominal_seconds, least_share=least_share, choices={"model": model})


def forecast_of(jobs):
    forecast = Forecast(lambda job: job.flops)
    forecast.plan(jobs)
    return forecast


def reports_of(recorded):
    """Yield the seconds since the job began, with the progress that it reported then."""
    ends = np.array(recorded.ends)
    progress = ChunkedProgress(len(ends), recorded.test_share)
    progress.start_chunk(len(ends))
    for tick in np.linspace(0, ends.max() if recorded.together else ends.sum(), REPORTS_PER_JOB + 1)[1:]:
        spent = np.minimum(ends, tick) if recorded.together else np.clip(tick - (ends.cumsum() - ends), 0, ends)
        has_ended = (spent == ends) & (ends < tick if recorded.together else True)
        work = WorkDone.of_members(spent / recorded.budget, has_ended, may_stop=recorded.budget > 1)
        yield recorded.training * spent.sum() / ends.sum(), progress.update(work)
    for seconds in np.arange(0, recorded.testing):
        yield recorded.training + seconds, progress.update(None)


def replay(sweep):
    """Return each forecast from the tenth second on, with the seconds that were really left."""
    jobs = [job_of(job.model, number, job.nominal, 1 / job.budget) for number, job in enumerate(sweep)]
    forecast = forecast_of(jobs)
    end = sum(recorded.training + recorded.testing for recorded in sweep)
    began = 0
    forecasts = []
    for job, recorded in zip(jobs, sweep, strict=True):
        for seconds, work in reports_of(recorded):
            now = began + seconds
            forecast.progress(job, work, now)
            if now >= 10:
                forecasts.append((forecast.time_to_go(now), end - now))
        began += recorded.training + recorded.testing
        forecast.ended(job, True, began)
    return forecasts


def ratio(stated, true):
    return max(stated, SHORTEST_TIME_THAT_MATTERS) / max(true, SHORTEST_TIME_THAT_MATTERS)


def worst_factor(forecasts):
    """Return the largest factor between a likely time and the true one."""
    ratios = [ratio(to_go.likely, true) for to_go, true in forecasts if to_go.likely is not None]
    return max(max(ratios), 1 / min(ratios))


@pytest.mark.parametrize("name", FORESEEABLE_SWEEPS)
def test_after_ten_seconds_there_is_an_estimate_within_a_factor_of_three(name):
    forecasts = replay(FORESEEABLE_SWEEPS[name])
    assert all(to_go.likely is not None for to_go, _ in forecasts)
    assert worst_factor(forecasts) < 3


@pytest.mark.parametrize("recorded", [SUB, MULT._replace(training=110, testing=73)])
def test_members_that_have_stopped_foretell_the_rest_of_their_job(recorded):
    forecasts = replay([recorded])
    assert forecasts[0][0].likely is None
    assert worst_factor(forecasts) < 3


def test_the_replay_fails_an_estimate_that_ignores_early_stopping_or_the_tests():
    assert worst_factor([(TimeToGo(to_go.most, to_go.most), true) for to_go, true in replay([SUB, MULT])]) > 10
    long_tests = RecordedJob("rnn", 275, 158, 46, 0.218)  # the largest of the unequal jobs, with 18 members
    assert worst_factor(replay([long_tests])) < 3 < worst_factor(replay([long_tests._replace(test_share=0)]))


@pytest.mark.parametrize("sweep", [[SUB, MULT], [MULT, SUB], [NEVER_STOPPING], [MULT, NEVER_STOPPING]])
def test_a_time_that_cannot_be_foreseen_is_stated_with_a_bound_that_holds(sweep):
    for to_go, true in replay(sweep):
        assert ratio(to_go.most, true) > 0.8
        if to_go.likely is None or not 1 / 3 < ratio(to_go.likely, true) < 3:
            assert "at most" in times.time_to_go_in_words(to_go)


def test_there_is_only_a_bound_until_members_stop_and_again_once_others_outlast_them():
    assert all(to_go.likely is None for to_go, true in replay([NEVER_STOPPING]) if true > 2)
    after_quick_job = [to_go.likely for to_go, true in replay([MULT, NEVER_STOPPING]) if true > 2]
    assert after_quick_job[0] is not None
    assert after_quick_job[-1] is None
    spent = np.array([0.01, 0.01, 0.5])
    assert WorkDone.of_members(spent, spent < 0.5, may_stop=True) == (pytest.approx(0.52 / 3), None, 1.02 / 3)


def test_a_kind_that_has_not_run_is_judged_by_two_other_kinds_but_not_by_one():
    jobs = [job_of(model, number, 100, least_share=0.01) for number, model in enumerate("abc")]
    forecast = forecast_of(jobs)
    likely_times = []
    for job, began in zip(jobs, (0, 10), strict=False):
        forecast.progress(job, WorkDone(0, None), began)
        forecast.progress(job, WorkDone(0.1, 0.1, 0.1), began + 10)
        forecast.ended(job, True, began + 10)
        likely_times.append(forecast.time_to_go(began + 10).likely)
    assert likely_times == [None, pytest.approx(10)]


def test_later_stages_count_and_each_kind_of_job_has_its_own_pace():
    trials = [job_of("slow", number, 1) for number in range(20)]
    forecast = forecast_of([*trials, job_of("slow", 0, 10), job_of("other", 1, 7)])
    assert forecast.time_to_go(0) is None
    for number, began in enumerate([30, 35]):  # the first 30 seconds went to imports
        forecast.progress(trials[number], WorkDone(0.01), began)
        forecast.ended(trials[number], True, began + 5)
    assert forecast.time_to_go(40).likely == pytest.approx(18 * 5 + 10 * 5 + 7)


def test_workers_share_the_jobs_and_a_resumed_job_is_judged_by_what_it_has_done_since():
    jobs = [job_of("rnn", number, 1) for number in range(8)]
    forecast = forecast_of(jobs)
    for now, spent in ((0, 0), (10, 0.1)):
        for job in jobs[:4]:
            forecast.progress(job, WorkDone(spent), now)
    assert forecast.time_to_go(10).likely == pytest.approx(90 + 100)

    resumed = forecast_of(jobs[:2])
    resumed.progress(jobs[0], WorkDone(0.8), 0)
    resumed.progress(jobs[0], WorkDone(0.81), 10)
    assert resumed.time_to_go(10).likely == pytest.approx(190 + 1000)


def test_a_chunk_that_has_ended_foretells_the_later_chunks():
    progress = ChunkedProgress(job_size=30)
    progress.start_chunk(10)
    assert progress.update(WorkDone(0.3, None)) == pytest.approx((0.1, None, 1))
    progress.start_chunk(10)
    assert progress.update(WorkDone(0.15, None)) == pytest.approx((0.15, 0.3, 2.3 / 3))


def test_a_job_is_not_shown_as_complete_while_its_members_train_or_are_tested():
    keys = "task=orient_recall seeds=2 model.hidden=4 train.epochs=3 train.epoch_size=20 protocol.test_size=20"
    (job,) = Planner().plan(keys.split())[0].jobs
    reports = []
    compute(job, lambda work, note: reports.append((work.share, note)))
    assert "2 of 2 still training" in reports[0][1]
    assert "probing" in reports[-1][1]
    assert max(share for share, _ in reports) < 0.5  # this job's tests are most of its work
    assert WorkDone(1).in_words("2 of 2 still training") == "99% done, 2 of 2 still training"


@pytest.mark.parametrize(
    ("time_to_go", "words"),
    [
        (None, ""),
        (TimeToGo(0, 0), ""),
        (TimeToGo(40, 50), "at this pace, 40 s to go"),
        (TimeToGo(40, 300), "at this pace, probably 40 s to go, and at most 5 min"),
        (TimeToGo(None, 300), "at this pace, at most 5 min to go"),
    ],
)
def test_the_words_for_the_time_to_go(time_to_go, words):
    assert times.time_to_go_in_words(time_to_go) == words


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (12, "under a minute"),
        (70, "about a minute"),
        (260, "about 5 minutes"),
        (8300, "about 2 hours"),
        (2e6, "about 20 days"),
    ],
)
def test_an_estimate_before_a_run_is_a_round_time(seconds, text):
    assert times.rough_duration(seconds) == text


def test_an_estimate_before_a_run_is_a_bound_where_members_may_stop_and_of_one_job_on_a_cluster(monkeypatch):
    monkeypatch.setattr(times, "_seconds_on_one_core", lambda job: job.flops)
    monkeypatch.setattr(times, "_cores", lambda: 2)
    jobs = [job_of("rnn", 0, 3600), job_of("rnn", 1, 10800)]
    assert times.estimate(jobs, run_here=True) == "Time estimate: about 2 hours on this machine."
    assert times.estimate(jobs, run_here=False) == "Time estimate: the longest job takes about 3 hours on one core."
    stopping_jobs = [replace(job, least_share=0.01) for job in jobs]
    assert times.estimate(stopping_jobs, run_here=True) == (
        "Time estimate: at most about 2 hours on this machine, and far less if the members learn quickly."
    )


def test_the_clock_leaves_out_compiling_and_says_once_that_it_has_begun(capsys):
    moments = iter([100, 130, 131, 133, 140, 1000])
    clock = WorkingClock(lambda: next(moments))
    clock.stop()
    clock.stop()
    clock.restart()
    assert clock.now() == 100
    clock.restart()
    clock.stop()
    clock.restart()
    assert clock.now() == 140 - 30 - 2
    assert capsys.readouterr().err == f"{NOTICE}\n"
    clock.stop()  # a later job needs other kernels
    assert capsys.readouterr().err == f"{NOTICE}\n"


def test_the_notice_comes_only_when_numba_compiles(capsys):
    double = numba.njit(lambda value: 2 * value)
    for expected in (f"{NOTICE}\n", ""):
        with WorkingClock().following_numba():
            double(1)
        assert capsys.readouterr().err == expected
