"""Made-up records, for the parts that only read them."""

from datetime import UTC, datetime

from tfmatrix.model.description import Description
from tfmatrix.model.experiment import Environment, Experiment, Invocation, Variant
from tfmatrix.model.machine import Machine
from tfmatrix.model.record import Record, Sample
from tfmatrix.model.states import Question

MACHINE = Machine(arch="x86_64", cpu="Test CPU", flags=("avx",), cores=2, memory_gb=8)
STEADY = "while True:\n    time.sleep(0.002)\n    lap()"
SLOW = "while True:\n    time.sleep(0.012)\n    lap()"
SCRIPT = {"kind": "script", "threshold": 1.5}


def record(version="2.9.3", suspect=1.0, control=1.0, pairs=3, name="made-up", about=None, **more):
    """A variant is a step time, a whole sample, or None for absent. `change` makes a comparison."""
    variants = {"suspect": suspect, "control": control} | more.pop("others", {})
    taken = {
        variant: value if isinstance(value, Sample) else Sample(times=[value] * 4, lockstep=True)
        for variant, value in variants.items()
        if value is not None
    }
    where = {v: Variant(runs=v, environment=Environment(version=version)) for v in taken}
    if more.get("change"):
        where["control"] = Variant(runs="suspect", environment=Environment(version="1.13.2"))
        more.setdefault("question", Question.UPGRADE)
    experiment = Experiment(
        invocation=Invocation(name=name),
        code="code",
        method=1,
        variants=where,
        device="cpu",
        backend="local",
        machine=more.pop("machine", MACHINE),
        system="system",
    )
    described = {"id": name, "title": name, "metric": "time", "threshold": 2} | (about or {})
    fields = {
        "key": experiment.key,
        "created": datetime(2026, 1, 1, tzinfo=UTC),
        "experiment": experiment,
        "workload": Description(**described),
        "rounds": [taken] * pairs,
    }
    return Record(**fields | more)


def growing(rate, seconds=10, **more):
    """A script's sample whose memory grows by `rate` KB a second, or by a function of the time."""
    held = rate if callable(rate) else lambda second: rate * second
    moments = [step / 50 for step in range(int(seconds * 50))]
    return Sample(
        memory=[(at, *[int(held(at) * 1000)] * 2) for at in moments], seconds=seconds, **more
    )


def leaking(rate, **more):
    """A scenario's sample whose memory grows by `rate` KB a step."""
    return Sample(memory=[(step, int(step * rate * 1000), 0) for step in (5, 7, 10)], **more)
