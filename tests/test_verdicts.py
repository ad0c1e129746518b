import math

import pytest

from helpers import SCRIPT, growing, leaking, record
from tfmatrix.judge import growth, sampling, verdicts
from tfmatrix.judge.workarounds import judge_workaround
from tfmatrix.model.record import Sample
from tfmatrix.model.states import Answer, Verdict
from tfmatrix.worker.protocol import Handling, Survived
from tfmatrix.worker.turns import is_precise

SYMPTOM = {"metric": "symptom", "threshold": None, "symptoms": [{"failure": "known"}]}
KNOWN = Sample(failure="known", declared=True)
PEAK = SCRIPT | {"metric": "peak-memory"}
LEAK = SCRIPT | {"metric": "memory-growth", "threshold": 100}
ROUNDS = {"metric": "time-growth", "also": {"memory-growth": 100}, "workarounds": {"control": "c"}}


def verdict(*arguments, **options):
    return verdicts.judge(record("2.9.3", *arguments, **options)).verdict


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (record(suspect=5), Verdict.AFFECTED),
        (record(suspect=1), Verdict.UNAFFECTED),
        (record(suspect=2.02), Verdict.INCONCLUSIVE),
        (record(suspect=50, pairs=2), Verdict.INCONCLUSIVE),
        (record(suspect=Sample(unavailable="no API")), Verdict.NOT_APPLICABLE),
        (record(suspect=Sample(failure="AttributeError: x")), Verdict.ERROR),
        (record(control=Sample(timed_out=5)), Verdict.ERROR),
        (record(suspect=KNOWN, about=SYMPTOM), Verdict.AFFECTED),
        (record(suspect=Sample(failure="other"), about=SYMPTOM), Verdict.ERROR),
        (record("2.9.3", KNOWN, KNOWN, about=SYMPTOM), Verdict.INCONCLUSIVE),
        (record(control=None, about=SCRIPT), Verdict.COST_ONLY),
        (record(about=SCRIPT, pairs=8), Verdict.INCONCLUSIVE),
        (record(about=SCRIPT, pairs=9), Verdict.UNAFFECTED),
    ],
)
def test_verdicts(made, expected):
    assert verdicts.judge(made).verdict is expected


@pytest.mark.parametrize(
    ("sample", "answer"),
    [(1.0, Answer.HELPS), (5.0, Answer.DOES_NOT_HELP), (Sample(failure="x"), Answer.BREAKS),
     (Sample(unavailable="x"), Answer.NOT_AVAILABLE)],
)  # fmt: skip
def test_workarounds(sample, answer):
    made = record(suspect=5, others={"w": sample}, about={"workarounds": {"w": "w"}})
    assert judge_workaround(made, "w", verdicts.judge(made)).answer is answer


@pytest.mark.parametrize("about", [{}, {"metric": "peak-memory"}, SCRIPT, PEAK, LEAK])
def test_a_hang_fails_an_upgrade_by_any_metric(about):
    hung = growing(0, 20, timed_out=20, peak=10**6)
    done = growing(0, 1, times=[1], peak=500 * 10**6)
    judged = verdicts.judge(record(suspect=hung, control=done, about=about, change=1.2))
    assert (judged.verdict, judged.reason[:8]) == (Verdict.AFFECTED, "it hangs")


@pytest.mark.parametrize("about", [{}, SCRIPT, PEAK, LEAK])
@pytest.mark.parametrize("before", [{"timed_out": 20}, {"times": [19]}], ids=["cut", "done"])
def test_a_run_that_was_only_cut_off_neither_passes_nor_fails(about, before):
    sides = growing(0, 20, timed_out=20, peak=10**7), growing(0, 19, peak=10**7, **before)
    made = record("2.9.3", *sides, pairs=9, about=about, change=1.2)
    assert verdicts.judge(made).verdict is Verdict.INCONCLUSIVE
    assert "only a bound" in verdicts.judge(made).reason
    assert not sampling.next_round(made)


def test_a_bound_decides_what_it_can():
    high, low = Sample(timed_out=20, peak=9 * 10**8), Sample(seconds=19, peak=10**8)
    assert verdict(high, low, about=PEAK) is Verdict.AFFECTED
    assert verdict(low, high, about=PEAK) is Verdict.UNAFFECTED


def test_a_scenarios_time_out_is_no_step_time():
    made = record(suspect=Sample(timed_out=120), control=Sample(times=[0.002], seconds=1), change=2)
    (found,) = verdicts.judge(made).findings
    assert (found.estimate, found.metric.cost(made.samples("suspect"))) == (None, None)


@pytest.mark.parametrize(
    ("handling", "seconds", "expected"),
    [
        (Handling.PRINTED, 1, Verdict.ERROR),
        (Handling.CAUGHT_BLINDLY, 1, Verdict.INCONCLUSIVE),
        (Handling.CAUGHT, 0.1, Verdict.INCONCLUSIVE),
        (Handling.CAUGHT, 1, Verdict.UNAFFECTED),  # a bridge between versions
        (Handling.CAUGHT_BLINDLY, 5, Verdict.AFFECTED),
    ],
)
def test_an_exception_that_one_side_alone_survived(handling, seconds, expected):
    caught = Sample(times=[seconds], survived=[Survived("AttributeError", handling, "s.py line 9")])
    options = {"pairs": 9, "about": SCRIPT, "change": 1.2}
    assert verdict(caught, Sample(times=[1]), **options) is expected
    assert verdict(caught, caught, **options) is Verdict.UNAFFECTED


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        (growing(20_000), Verdict.AFFECTED),
        (growing(lambda second: 50 * (second // 0.2), 3), Verdict.AFFECTED),
        (growing(0), Verdict.UNAFFECTED),
        (growing(lambda second: 9000 * (second > 7)), Verdict.UNAFFECTED),
        (growing(lambda second: 9000 * min(second, 4)), Verdict.UNAFFECTED),
        (growing(lambda second: 500 * (second // 1), 3), Verdict.INCONCLUSIVE),
        (growing(lambda second: 20_000 * max(second - 7.5, 0)), Verdict.INCONCLUSIVE),
        (growing(0, 0.5), Verdict.INCONCLUSIVE),
        (growing(0, 0.1), Verdict.INCONCLUSIVE),
        (growing(0, 20, timed_out=20), Verdict.INCONCLUSIVE),
        (growing(0, 20, timed_out=20, endless=True), Verdict.UNAFFECTED),
        (growing(900, 20, timed_out=20), Verdict.AFFECTED),
    ],
    ids=["much", "a little", "flat", "one jump", "filled cache", "a few lumps", "late", "short",
         "shorter", "unfinished", "endless", "unfinished leak"],
)  # fmt: skip
def test_a_scripts_growth_needs_no_baseline_and_no_control_hides_it(sample, expected):
    for control in (None, growing(0, 0.1), sample):
        assert verdict(sample, control, about=LEAK) is expected


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ((Handling.PRINTED, "", 64), (Handling.PRINTED, "", 1), Verdict.ERROR),
        (
            (Handling.CAUGHT_BLINDLY, "x", 64),
            (Handling.CAUGHT_BLINDLY, "x", 1),
            Verdict.INCONCLUSIVE,
        ),
        (
            (Handling.CAUGHT_BLINDLY, "x", 64),
            (Handling.CAUGHT_BLINDLY, "x", 32),
            Verdict.UNAFFECTED,
        ),
        ((Handling.LAST_ACT, "x"), (Handling.LAST_ACT, "x"), Verdict.INCONCLUSIVE),
    ],
)
def test_an_exception_that_both_sides_survived(ours, theirs, expected):
    sides = (Sample(times=[1], survived=[Survived("OSError", *how)]) for how in (ours, theirs))
    assert verdict(*sides, pairs=9, about=SCRIPT, change=1.2) is expected


def test_runs_that_could_not_be_read_do_not_count_toward_a_pass():
    made = record("2.9.3", growing(0), growing(0), about=LEAK, change=1.2)
    made.rounds += [{"suspect": growing(0, 0.1), "control": growing(0)}] * 6
    assert verdicts.judge(made).verdict is Verdict.INCONCLUSIVE


def test_a_leaking_control_clears_no_scenario():
    about = {"metric": "memory-growth", "threshold": 10}
    assert verdict(leaking(500), leaking(500), about=about) is Verdict.INCONCLUSIVE
    assert verdict(leaking(12), leaking(6), about=about) is Verdict.UNAFFECTED


@pytest.mark.parametrize(
    ("leaks", "expected", "answer"),
    [
        ((240, 16), Verdict.AFFECTED, Answer.HELPS),
        ((3000, 2500), Verdict.AFFECTED, Answer.DOES_NOT_HELP),
        ((8, 8), Verdict.UNAFFECTED, Answer.NOT_NEEDED),
    ],
)
def test_memory_decides_beside_time(leaks, expected, answer):
    made = record(
        "2.9.3", *(leaking(x, times=[1] * 10, lockstep=True) for x in leaks), about=ROUNDS
    )
    judged = verdicts.judge(made)
    assert (judged.verdict, judge_workaround(made, "control", judged).answer) == (expected, answer)


def test_turns_go_on_near_the_limit_and_stop_far_from_it():
    noisy = [1, 1.1, 0.9, 1.05]
    assert is_precise(noisy, [20] * 4, -math.log(4))
    assert not is_precise(noisy, [1.2] * 4, -math.log(1.25))
    assert is_precise([1, 1.1, 9, 1.05], [20] * 4, -math.log(4))  # one stall is outvoted
    assert not is_precise([1, 9, 9, 1.05], [20] * 4, -math.log(4))


@pytest.mark.parametrize(
    ("held", "rate"),
    [([0, 1000, 2000], 1), ([0, 9000, 9000], 0), ([0, 0, 9000], 0), ([9000, 0, 0], -9)],
    ids=["leak", "filled cache", "one jump", "freed"],
)
def test_only_steady_growth_is_a_leak(held, rate):
    assert growth.of_steps([(step, live, 0) for step, live in enumerate(held)]) == rate
