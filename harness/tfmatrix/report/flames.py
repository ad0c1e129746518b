"""A profile as a flame graph: one SVG file with no script in it."""

import html
from collections import defaultdict
from collections.abc import Iterator

from tfmatrix.console import printable
from tfmatrix.judge.profiles import Frame, Profile, inclusive
from tfmatrix.model import figures

WIDTH, ROW, LETTER = 1200, 17, 6.7


def svg(profile: Profile, other: Profile, title: str, unit: str) -> str:
    """The redder a function, the more of its time the other profile does not spend."""
    ours, theirs = (inclusive(side, lambda frame: frame.key) for side in (profile, other))
    scale = WIDTH / (sum(profile.values()) or 1)
    boxes = list(_boxes(profile, scale))
    height = (max((depth for _, depth, _, _ in boxes), default=0) + 3) * ROW
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="monospace" font-size="11"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="4" y="16" font-size="14">{_text(title)}</text>',
    ]
    for frame, depth, left, seconds in boxes:
        extra = max(1 - theirs[frame.key] / ours[frame.key], 0)
        top, width = height - (depth + 1) * ROW, seconds * scale
        tip = _text(f"{frame.function} ({frame.file}): {figures.amount(seconds, unit)}")
        name = _text(str(frame)[: int(width / LETTER)])
        parts.append(
            f"<g><title>{tip}</title>"
            f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{ROW}" stroke="white" '
            f'fill="hsl(14,{extra * 100:.0f}%,{88 - extra * 20:.0f}%)"/>'
            f'<text x="{left + 2:.1f}" y="{top + 12}">{name}</text></g>'
        )
    return "\n".join([*parts, "</svg>"])


def _boxes(profile: Profile, scale: float) -> Iterator[tuple[Frame, int, float, float]]:
    waiting = [(profile, 0, 0.0)]
    while waiting:
        stacks, depth, left = waiting.pop()
        above: dict[Frame, Profile] = defaultdict(dict)
        for stack, seconds in stacks.items():
            if len(stack) > depth:
                above[stack[depth]][stack] = seconds
        for frame, part in sorted(above.items()):
            seconds = sum(part.values())
            if seconds * scale >= 1:
                yield frame, depth, left, seconds
                waiting.append((part, depth + 1, left))
            left += seconds * scale


def _text(text: str) -> str:
    return html.escape(printable(text))
