"""What happened to a variant's samples besides their cost: symptoms, failures and time-outs."""

from tfmatrix.judge.metric import DRIFT
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.judge.statistics import FEWEST_PAIRS
from tfmatrix.model.experiment import CONTROL, SUSPECT
from tfmatrix.model.record import Record
from tfmatrix.worker.protocol import Handling, Survived

SELDOM = 4  # times less often
HANG = 5  # a side hangs if the other needs less than a fifth of the time that it was given


def unavailable(record: Record, variant: str) -> str | None:
    return next((s.unavailable for s in record.samples(variant) if s.unavailable), None)


def declared_failure(record: Record, variant: str) -> str | None:
    return next((s.failure for s in record.samples(variant) if s.declared), None)


def symptom(record: Record, variant: str) -> str | None:
    """A failure comes before the warning that foretold it."""
    evidence = record.evidence.get(variant, {})
    lacking = (s.lacks for s in record.workload.symptoms if evidence.get(s.lacks or "") is False)
    found = (
        declared_failure(record, variant),
        *(f"it ran without {kernel}" for kernel in lacking),
        *(line for sample in record.samples(variant) for line in sample.seen),
    )
    return next(filter(None, found), None)


def unobserved(record: Record, variant: str) -> bool:
    needed = {symptom.lacks for symptom in record.workload.symptoms if symptom.lacks}
    return not needed <= set(record.evidence.get(variant, {}))


def failure(record: Record, variant: str) -> str | None:
    """What went wrong that the workload did not declare."""
    if found := next(
        (s.failure for s in record.samples(variant) if not s.declared and s.failure), None
    ):
        return found
    # Between two environments a time-out is an answer, and for a script's memory it is expected.
    expected = sampled_as(record.workload).can_be_cut_off and not hangs(record, variant)
    if (seconds := timed_out(record, variant)) and not record.change and not expected:
        return f"did not finish within {seconds:g} s"
    for found_here in survived_alone(record, variant):
        if found_here.handling is Handling.PRINTED:
            return (
                f"it printed a traceback of {found_here.exception} and went on, "
                "so it may have skipped its work"
            )
    return None


def timed_out(record: Record, variant: str) -> float | None:
    return next((s.timed_out for s in record.samples(variant) if s.timed_out), None)


def hangs(record: Record, variant: str) -> bool:
    """Whether it ran out of time in every pair, while the same code elsewhere was soon done."""
    if not record.experiment.baseline or variant not in (SUSPECT, CONTROL):
        return False
    pairs = record.pairs(variant, CONTROL if variant == SUSPECT else SUSPECT)
    margin = max(HANG, DRIFT * (record.change or 1))
    return len(pairs) >= FEWEST_PAIRS and all(
        ours.timed_out and theirs.seconds and theirs.seconds * margin < ours.timed_out
        and not theirs.timed_out
        for ours, theirs in pairs
    )  # fmt: skip


def survived(record: Record, variant: str) -> list[Survived]:
    return [found for s in record.samples(variant) if not s.failure for found in s.survived]


def survived_alone(record: Record, variant: str) -> list[Survived]:
    """The exceptions that it met, and the variant that it is compared with met seldom or never."""
    other = CONTROL if variant == SUSPECT else SUSPECT
    same_code = record.experiment.baseline is not None

    def kind(found: Survived) -> tuple[object, ...]:
        return found.exception, found.handling is Handling.PRINTED, same_code and found.place

    theirs = (found for sample in record.samples(other) for found in sample.survived)
    most = {kind(found): found.times for found in sorted(theirs, key=lambda found: found.times)}
    ours = survived(record, variant) if record.samples(other) else []
    ours = [found for found in ours if same_code or found.handling is not Handling.EXITED]
    return [found for found in ours if found.times >= SELDOM * most.get(kind(found), 0)]
