"""Which stored samples a job may build on, and keeping what it has measured."""

from collections.abc import Callable
from datetime import UTC, datetime

from tfmatrix.judge import verdicts
from tfmatrix.model.record import Record
from tfmatrix.model.states import Kind, Question, Rule, Verdict
from tfmatrix.run.jobs import Job
from tfmatrix.store import private
from tfmatrix.store.store import Store

SAMPLED = ("key", "created", "seconds", "experiment", "rule", "read", "rounds", "evidence")


class Results:
    def __init__(self, store: Store, *, fresh: bool = False) -> None:
        self.store = store
        self._since = datetime.now(UTC) if fresh else None

    def resume(
        self, planned: Record, is_unchanged: Callable[[str | None], bool] = private.is_unchanged
    ) -> Record | None:
        """The planned record with the samples that stand, to answer its question or be added to."""
        stored = None if planned.error else self.store.latest(planned)
        if not stored or verdicts.is_error(stored) or not is_unchanged(stored.read):
            return None
        if self._since and stored.created < self._since:
            return None
        record = planned.model_copy(update={name: getattr(stored, name) for name in SAMPLED})
        if stored.rule is Rule.SINGLE_LOOK:  # samples of another rule cannot be added to
            undecided = verdicts.judge(record).verdict is Verdict.INCONCLUSIVE
            same_threshold = stored.workload.threshold == planned.workload.threshold
            if planned.question is not Question.CELL or (undecided and not same_threshold):
                return None
        return record

    def keep(self, job: Job, record: Record) -> None:
        """A scenario's cell is kept at its own threshold, and a script's at the last one asked."""
        private.keep_log(record)
        if job.threshold and record.workload.kind is Kind.SCENARIO:
            command = record.command.replace(f" --threshold={job.threshold:g}", "", 1)
            record = record.with_threshold(job.workload.description.threshold)
            record.command = command
        self.store.put(record, error=verdicts.is_error(record))
