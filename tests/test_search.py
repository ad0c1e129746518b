import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from tfmatrix.bisect import candidates
from tfmatrix.judge.search import Search, Unrunnable
from tfmatrix.model.states import Device, Direction, Question
from tfmatrix.releases import catalogue, spec
from tfmatrix.releases.targets import Target

KNOWN = catalogue.snapshot()


def search_in(costs, touched=None, unclear=()):
    """A cost of None cannot run."""

    def compare(before, after, question, *, fresh):
        for item in (after, before):
            (touched if touched is not None else set()).add(item)
            if costs[item] is None:
                raise Unrunnable(item, "cannot run")
        if {before, after} & set(unclear):
            return Direction.UNCLEAR
        ratio = costs[after] / costs[before]
        return (
            Direction.WORSE
            if ratio > 1.5
            else Direction.BETTER
            if ratio < 1 / 1.5
            else Direction.SAME
        )

    def size(before, after):
        return math.log(costs[after] / costs[before])

    return Search(compare, lambda low, high: [range(low + 1, high)], size, math.log(1.5))


def found(search):
    return [(b.before, b.after, b.direction) for b in search.boundaries]


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.3, 3]))
def test_one_step_is_found_in_few_environments(before, after, factor):
    touched = set()
    search = search_in([1] * before + [factor] * after, touched)
    search.ends(0, before + after - 1)
    assert found(search) == [
        (before - 1, before, Direction.WORSE if factor > 1 else Direction.BETTER)
    ]
    assert len(touched) <= math.ceil(math.log2(before + after)) + 2


@given(st.lists(st.sampled_from([1, 3, None]), min_size=2, max_size=26))
def test_a_scan_finds_every_change_around_what_cannot_run(costs):
    search = search_in(costs)
    search.scan(range(len(costs)))
    running = [index for index, cost in enumerate(costs) if cost]
    expected = [(a, b) for a, b in itertools.pairwise(running) if costs[a] != costs[b]]
    assert [pair[:2] for pair in found(search)] == expected
    assert search.status == ("changed" if expected else "steady" if running[1:] else "undecided")
    assert all(costs[index] is None for index in search.skipped)


@given(
    st.lists(st.sampled_from([1, 3]), min_size=2, max_size=20), st.randoms(use_true_random=False)
)
def test_a_change_that_noise_made_up_is_never_reported(costs, draw):
    """First answers are wrong one time in three. Only those from fresh samples are right."""

    def compare(before, after, question, *, fresh):
        true = {3: Direction.WORSE, 1: Direction.SAME}.get(
            costs[after] / costs[before], Direction.BETTER
        )
        return true if fresh or draw.random() > 1 / 3 else draw.choice(list(Direction))

    for run in (lambda s: s.scan(range(len(costs))), lambda s: s.ends(0, len(costs) - 1)):
        run(search := Search(compare, lambda low, high: [range(low + 1, high)]))
        for before, after, direction in found(search):
            assert costs[after] / costs[before] == (3 if direction is Direction.WORSE else 1 / 3)


@given(st.lists(st.sampled_from([1.3, 1, 1 / 1.3]), min_size=1, max_size=25))
def test_a_scan_misses_no_creep_in_either_direction(steps):
    costs = list(itertools.accumulate(steps, lambda cost, step: cost * step, initial=1))
    search = search_in(costs)
    search.scan(range(len(costs)))
    ratios = [after / before for before, after in itertools.combinations(costs, 2)]
    directions = {direction for _, _, direction in found(search)}
    assert (Direction.WORSE in directions) is (max(ratios) > 1.5)
    assert (Direction.BETTER in directions) is (min(ratios) < 1 / 1.5)


@given(st.permutations(range(1, 26)), st.sampled_from([1, -1]))
def test_of_two_steps_the_larger_is_found(places, sign):
    small, large = places[:2]
    costs = [(1.6 ** (index >= small) * 5 ** (index >= large)) ** sign for index in range(26)]
    search = search_in(costs)
    search.ends(0, 25)
    assert [pair[:2] for pair in found(search)] == [(large - 1, large)]


def test_a_creeping_cost_gives_a_wide_answer():
    search = search_in([1.2**index for index in range(8)])
    search.scan(range(8))
    ((before, after, _),) = found(search)
    assert after - before >= 3


def test_a_scan_is_not_steady_if_more_runs_leave_it_unclear():
    def compare(before, after, question, *, fresh):
        return Direction.UNCLEAR if question is Question.STEADY else Direction.SAME

    (search := Search(compare, lambda *_: [])).scan([0, 1])
    assert (search.status, search.unclear) == ("undecided", [(0, 1)])


def test_equal_ends_are_no_change():
    search = search_in([1, 5, 1])
    search.ends(0, 2)
    assert search.status == "steady"


def test_what_fresh_samples_do_not_confirm_is_undecided():
    search = Search(
        lambda *_, fresh=False: Direction.SAME if fresh else Direction.WORSE, lambda *_: []
    )
    search.ends(0, 1)
    assert search.status == "undecided"


FINALS = candidates.usable(KNOWN, [])


@given(st.integers(1, len(FINALS) - 1))
def test_any_exact_version_is_reached(index):
    def compare(before, after, question, *, fresh):
        return (
            Direction.WORSE
            if before.version < FINALS[index].version <= after.version
            else Direction.SAME
        )

    search = Search(compare, lambda low, high: candidates.between(low, high, FINALS))
    search.ends(FINALS[0], FINALS[-1])
    assert found(search) == [(FINALS[index - 1], FINALS[index], Direction.WORSE)]


def test_releases_share_a_python_where_one_serves_both():
    def pythons(text):
        pair = (Target(release, "x86_64", Device.CPU) for release in spec.select(text, KNOWN))
        return [target.python_version for target in candidates.on_one_python(*pair)]

    assert pythons("2.7,2.8") == ["3.7", "3.7"]
    assert pythons("2.4,2.13") == ["3.8", "3.8"]
    assert pythons("1.15,2.16") == ["3.7", "3.10"]
