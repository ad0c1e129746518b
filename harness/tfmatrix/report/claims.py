"""A public claim, held against what was measured."""

from collections.abc import Sequence

from packaging.version import Version

from tfmatrix.model.description import Claimed
from tfmatrix.model.states import Device, Standing, Verdict
from tfmatrix.releases import catalogue, spec
from tfmatrix.report.fields import Cell

LEEWAY = 2  # a claimed ratio stands if at least half of it is measured: machines differ


def standing(claimed: Claimed | None, row: Sequence[Cell]) -> Standing:
    """`row` is one scenario's cells in one place."""
    if claimed is None:
        return Standing.NO_CLAIM
    on_gpu = row[0].device is Device.GPU
    if claimed.gpu == "all" and not on_gpu:
        return Standing.NEEDS_GPU
    named = _minors(claimed.on), _minors(claimed.not_on)
    decided = [
        c for c in row if c.verdict in (Verdict.AFFECTED, Verdict.UNAFFECTED) and not c.outdated
    ]
    slow, fixed = (
        [c for c in decided if Version(c.tensorflow).release[:2] in minors] for minors in named
    )
    affected = [cell for cell in slow if cell.verdict is Verdict.AFFECTED]
    whole = [
        len({Version(c.tensorflow).release[:2] for c in cells}) == len(minors)
        for cells, minors in zip((slow, fixed), named, strict=True)
    ]
    if not affected:
        if not whole[0]:
            return Standing.NOT_SETTLED
        if claimed.gpu and not on_gpu:
            return Standing.NEEDS_GPU
        return Standing.NOT_AT_THIS_SIZE if claimed.larger else Standing.CONTRADICTED
    as_claimed = (
        all(whole)
        and len(affected) == len(slow)
        and all(cell.verdict is Verdict.UNAFFECTED for cell in fixed)
        and max(cell.ratio or 0 for cell in affected) * LEEWAY >= (claimed.ratio or 0)
    )
    return Standing.CONFIRMED if as_claimed and (on_gpu or not claimed.gpu) else Standing.PARTLY


def _minors(releases: str) -> set[tuple[int, int]]:
    return (
        {release.minor for release in spec.select(releases, catalogue.known())}
        if releases
        else set()
    )
