"""From what a worker reports to what may be stored."""

import re
from dataclasses import replace

from tfmatrix import privacy
from tfmatrix.model.record import Record, Sample
from tfmatrix.worker.protocol import Result


def sample_of(result: Result, record: Record) -> Sample:
    sample = Sample.model_validate(
        vars(result) | {"seen": list(result.seen.values()), "endless": bool(result.endless)}
    )
    sample.times = [float(f"{seconds:.4g}") for seconds in sample.times]
    sample.seconds = sample.seconds and float(f"{sample.seconds:.3g}")
    if sample.failure:
        sample.declared = record.workload.declares(sample.failure)
        if missing := re.match(r"ModuleNotFoundError: No module named '(\w+)'", sample.failure):
            sample.failure += (
                f" (if {missing[1]} is from an index, name its package with --with; "
                "if it is your own, put it beside the script)"
            )
    return sample


def scrubbed(record: Record) -> Record:
    """Symptoms have been matched by now, so no verdict rests on the text that this changes."""
    record.error = record.error and privacy.scrub(record.error)
    for sample in (sample for taken in record.rounds for sample in taken.values()):
        sample.failure = sample.failure and privacy.scrub(sample.failure)
        sample.unavailable = sample.unavailable and privacy.scrub(sample.unavailable)
        sample.seen = list(map(privacy.scrub, sample.seen))
        sample.survived = [
            replace(s, exception=privacy.scrub(s.exception)) for s in sample.survived
        ]
    for found in record.evidence.values():
        if isinstance(warnings := found.get("warnings"), list):
            found["warnings"] = list(map(privacy.scrub, warnings))
    record.log = privacy.without_credentials(record.log)
    return record
