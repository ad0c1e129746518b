"""Numbers as people say them."""


def times(ratio: float) -> str:
    return (
        f"{ratio:.0f}x" if ratio >= 9.95 else f"{ratio:.1f}x" if ratio >= 0.1 else f"{ratio:.2g}x"
    )


def figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 10 else f"{round(value, 2) + 0:.2g}"


def amount(cost: float, unit: str) -> str:
    if unit.startswith("s") and cost < 1:
        cost, unit = cost * 1000, f"m{unit}"
    return f"{figure(cost)} {unit}"
