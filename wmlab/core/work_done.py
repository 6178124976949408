"""How much of their work some members have done, when nobody knows beforehand how soon they will stop."""

from typing import NamedTuple, Self

import numpy as np

_MOST_SHOWN = 0.99  # of a job that is still running
_SHARE_THAT_FORETELLS = 0.25  # Once more than this share of the started members have ended, they foretell the rest.
_OUTLASTING = 2  # Members that have run this many times as long as earlier ones are not like those.
_LEAST_GROWTH = 1.5  # of the work that is expected, over the work that is done, while no member has stopped


class WorkDone(NamedTuple):
    """The progress of some members. Each field is a share of the budget, such as `train.epochs`, of the mean member.

    Attributes:
        spent: The share that has been used.
        likely: The share that should have been used in the end. It is None while nothing tells when members will stop
            early, because too few have stopped, or because some have far outlasted those that did.
        most: The share that will have been used in the end if no further member stops early.
    """

    spent: float
    likely: float | None = 1
    most: float = 1

    @classmethod
    def of_members(cls, spent: np.ndarray, has_ended: np.ndarray, may_stop: bool) -> Self:
        """Return the progress of a population from that of each member.

        Args:
            spent: The share of its budget that each member has used. It is 0 before the member starts.
            has_ended: Whether each member has ended.
            may_stop: Whether a member may end before its budget does, as when it meets a criterion.
        """
        needed = np.where(has_ended, spent, 1.0)
        mean_spent, most = float(spent.mean()), float(needed.mean())
        if not may_stop:
            return cls(mean_spent, most, most)
        has_started = has_ended | (spent > 0)
        have_enough_ended = has_ended.sum() > _SHARE_THAT_FORETELLS * has_started.sum()
        if not have_enough_ended or spent.max() > _OUTLASTING * spent[has_ended].max():
            return cls(mean_spent, None, most)
        is_running = has_started & ~has_ended
        needed[is_running] = _likely_ends(spent[is_running], spent[has_ended])
        return cls(mean_spent, float(needed[has_started].mean()), most)

    @property
    def share(self) -> float:
        """The share of the work that is done, for the user. It is below 100%, as members that report have not ended."""
        return min(self.spent / (self.likely or self.most), _MOST_SHOWN)

    def in_words(self, note: str) -> str:
        """Return the share that is done and then the note, as in "75% done, epoch 750"."""
        return ", ".join(filter(None, [f"{self.share:.0%} done", note]))

    def judged_by(self, usual: float | None) -> Self:
        """Fill in an unknown `likely` from the share that similar members used, unless these have outlasted them."""
        if self.likely is not None or usual is None or self.spent > _OUTLASTING * usual:
            return self
        # Members that are still running need a while longer, even if the others had stopped by now.
        return self._replace(likely=min(max(usual, _LEAST_GROWTH * self.spent), self.most))


class ChunkedProgress:
    """The progress of a job whose members are trained and then tested in chunks, one chunk after another."""

    def __init__(self, job_size: int, test_share: float = 0) -> None:
        """Start with no chunk begun. `test_share` is the share of the job's whole budget that goes to its tests."""
        self._job_size = job_size
        self._test_share = test_share
        self._earlier_size = 0
        self._earlier_spent = 0.0  # the sum over the members of the earlier chunks
        self._usual_share: float | None = None  # of the training budget, in the last chunk that was seen to run
        self._chunk_size = 0
        self._chunk_spent: float | None = None  # of the training budget

    def start_chunk(self, size: int) -> None:
        """End the present chunk, and start one of that many members. A silent chunk counts as using its budget."""
        self._earlier_size += self._chunk_size
        self._earlier_spent += self._chunk_size * self._with_tests(self._chunk_spent or 1)
        self._usual_share = self._chunk_spent or self._usual_share
        self._chunk_size = size
        self._chunk_spent = None

    def update(self, training: WorkDone | None) -> WorkDone:
        """Take the progress of the present chunk's training, or None once that is over, and return that of the job."""
        if training is None:
            used = self._chunk_spent or 1
            training = WorkDone(used, used, used)
        self._chunk_spent = training.spent
        spent = self._share_of_job(training.spent * (1 - self._test_share), later_share=0)
        most = self._share_of_job(self._with_tests(training.most), later_share=1)
        likely_training = training.judged_by(self._usual_share).likely
        if likely_training is None:
            return WorkDone(spent, None, most)
        likely_share = self._with_tests(likely_training)
        return WorkDone(spent, self._share_of_job(likely_share, later_share=likely_share), most)

    def _with_tests(self, training_share: float) -> float:
        """Return the share of the whole budget that goes to this share of the training, and to all the tests."""
        return 1 - (1 - training_share) * (1 - self._test_share)

    def _share_of_job(self, chunk_share: float, later_share: float) -> float:
        """Return the mean share over all members, given that of the present chunk and that of the later chunks."""
        later_size = self._job_size - self._earlier_size - self._chunk_size
        return (self._earlier_spent + self._chunk_size * chunk_share + later_size * later_share) / self._job_size


def _likely_ends(running: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """Return the share of its budget at which each running member should end, given where others have ended.

    The first guess is that members go on stopping at a steady rate, so that the second half takes as long as the first.
    Members that ended later than a running one has come are better evidence, so the guess counts as only one more of
    them.
    """
    share_running = len(running) / (len(running) + len(ended))
    since_first_end = np.maximum(running - ended.min(), 0)
    guesses = np.minimum(running + 2 * share_running * since_first_end, 1)
    ended_later = ended > running[:, None]
    return (guesses + ended_later @ ended) / (1 + ended_later.sum(axis=1))
