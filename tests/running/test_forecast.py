"""The time estimate, on progress that is played back to it. No test reads a clock."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from wmlab.cli import times
from wmlab.cli.forecast import Forecast
from wmlab.config.planner import Planner
from wmlab.core.shares import expected_share

# The budget of real jobs, and the epochs after which their members stopped.
RECORDED = {
    "orient_add": (200, [10, 15, 12, 16, 13, 13]),
    "orient_recall to 0.003": (1000, [76, 55, 68, 69, 80, 78, 56, 56]),
    "orient_recall to 0.001": (1000, [100, 66, 88, 85, 96, 98, 70, 91]),
    "orient_recall to 0.0001": (1000, [265, 200, 181, 214]),
}
NEVER_STOPPING = (1000, [1000] * 6)


@cache
def any_job():
    return Planner().plan(["task=wcst"])[0].jobs[0]


def job_of(model, number, nominal_seconds):
    return replace(any_job(), number=number, flops=nominal_seconds, choices={"model": model})


def forecast_of(jobs):
    forecast = Forecast(lambda job: job.flops)
    forecast.plan(jobs)
    return forecast


def ratio_after_ten_seconds(budget, ends, seconds, together, may_stop=True):
    """Return the estimated time to go over the true one, for a job that takes that many seconds."""
    ends = np.array(ends)
    job = job_of("rnn", 0, 1000)
    forecast = forecast_of([job])
    for tick in range(1, ends.sum()):
        spent = np.minimum(ends, tick) if together else np.clip(tick - (ends.cumsum() - ends), 0, ends)
        now = seconds * spent.sum() / ends.sum()
        forecast.progress(job, expected_share(spent / budget, spent == ends, may_stop), now)
        if now >= 10 and tick > 1:
            return forecast.seconds_to_go(now) / (seconds - now)
    raise AssertionError("the job ended")


def test_members_that_stop_early_are_nearly_always_estimated_within_a_factor_of_three():
    cases = product(RECORDED.values(), (30, 60, 120, 300), (True, False))
    ratios = np.array([ratio_after_ten_seconds(*recorded, seconds, together) for recorded, seconds, together in cases])
    factors = np.maximum(ratios, 1 / ratios)
    assert (factors >= 3).sum() <= 1
    assert factors.max() < 3.5


def test_the_budget_alone_would_be_far_off_and_the_guess_is_short_if_nobody_stops():
    assert ratio_after_ten_seconds(*RECORDED["orient_add"], 60, together=True, may_stop=False) > 10
    assert 1 / 4 < ratio_after_ten_seconds(*NEVER_STOPPING, 60, together=True) < 1


def test_a_slow_agent_is_estimated_from_its_first_member_whatever_its_cost_said():
    assert ratio_after_ten_seconds(500, [500] * 10, 3600, together=False, may_stop=False) == pytest.approx(1, 0.1)


def test_later_stages_count_and_each_kind_of_job_has_its_own_pace():
    trials = [job_of("slow", number, 1) for number in range(20)]
    forecast = forecast_of([*trials, job_of("slow", 0, 10), job_of("other", 1, 7)])
    assert forecast.seconds_to_go(0) is None
    for number, began in enumerate([30, 35]):  # the first 30 seconds went to imports and compiling
        forecast.progress(trials[number], 0, max(began - 30, 0))
        forecast.progress(trials[number], 0.01, began)
        forecast.ended(trials[number], True, began + 5)
    assert forecast.seconds_to_go(40) == pytest.approx(18 * 5 + 10 * 5 + 7)


def test_workers_share_the_jobs_and_a_resumed_job_is_judged_by_what_it_has_done_since():
    jobs = [job_of("rnn", number, 1) for number in range(8)]
    forecast = forecast_of(jobs)
    for now, done in ((0, 0.001), (10, 0.1)):
        for job in jobs[:4]:
            forecast.progress(job, done, now)
    assert forecast.seconds_to_go(10) == pytest.approx(90 + 100)

    resumed = forecast_of(jobs[:1])
    resumed.progress(jobs[0], 0.8, 0, is_resumed=True)
    resumed.progress(jobs[0], 0.81, 10)
    assert resumed.seconds_to_go(10) == pytest.approx(190)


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


def test_an_estimate_says_that_it_assumes_full_training_only_where_members_may_stop(monkeypatch):
    monkeypatch.setattr(times, "_seconds_of_work", lambda job: 7200)
    assert times.estimate([replace(any_job(), least_share=1)]) == "Time estimate: about 2 hours on this machine."
    assert "about 2 hours on this machine if no member stops" in times.estimate([replace(any_job(), least_share=0.01)])
