"""The difference between two profiles, in words and as JSON."""

from typing import Any

from tfmatrix.console import printable
from tfmatrix.judge.profiles import Profile, difference, gateway
from tfmatrix.model import figures
from tfmatrix.report.tables import wrap

MOST_FUNCTIONS = 6
MOST_CALLERS = 8
LEAST_RATIO = 1.25  # one profile of each side cannot tell a smaller difference from noise


def as_data(sides: dict[str, Profile], unit: str) -> dict[str, Any]:
    """`sides` holds the costlier profile first, then what it is compared with, if anything."""
    profile, other = [*sides.values(), {}][:2]
    cost, other_cost = sum(profile.values()), sum(other.values())
    found = difference(profile, other) if cost > other_cost * LEAST_RATIO else []
    return {
        "costs": {name: sum(side.values()) for name, side in sides.items()},
        "unit": unit,
        "through": str(through) if found and (through := gateway(profile, other)) else None,
        "functions": [
            {
                "function": each.frame.function,
                "file": each.frame.file,
                "cost": each.cost,
                "other_cost": each.other_cost,
                "share": (each.cost - each.other_cost) / (cost - other_cost),
                "callers": list(map(str, each.callers)),
            }
            for each in found[:MOST_FUNCTIONS]
        ],
    }


def terminal(data: dict[str, Any]) -> str:
    unit = data["unit"]
    costs = ", ".join(
        f"{name} {figures.amount(cost, unit)}" for name, cost in data["costs"].items()
    )
    parts = [wrap(f"Under the profiler: {costs}.")]
    if data["through"]:
        parts.append(wrap(f"Most of the difference is in or below {data['through']}."))
    for row in data["functions"]:
        amounts = (
            f"{figures.amount(row['cost'], unit)} against {figures.amount(row['other_cost'], unit)}"
        )
        lines = [f"{row['share']:4.0%}  {row['function']}: {amounts}", f"      in {row['file']}"]
        # One caller a file: its outermost there is the one that others call.
        by_file = {caller.rpartition(" ")[2]: caller for caller in row["callers"]}
        if by_file:
            lines.append(
                wrap("from " + " < ".join(list(by_file.values())[:MOST_CALLERS]), " " * 6, " " * 6)
            )
        parts.append("\n".join(lines))
    if not data["functions"]:
        parts.append("There is no difference large enough to explain.")
    return printable("\n\n".join(parts))
