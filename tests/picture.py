"""Draws a terminal's coloured text, from standard input, as SVG."""

import html
import re
import sys

# The escape codes that cctl uses.
STYLES = {
    "1": "font-weight:bold",
    "2": "fill:#8b949e",
    "31": "fill:#ff7b72",
    "32": "fill:#7ee787",
    "33": "fill:#e3b341",
    "36": "fill:#79c0ff",
}
CODE = re.compile(r"\x1b\[(\d+)m")
MARGIN, LINE, LETTER = 16, 18, 8


def spans(line: str) -> str:
    parts = CODE.split(line)
    drawn, style = html.escape(parts[0]), ""
    for code, text in zip(parts[1::2], parts[2::2], strict=True):
        style = "" if code == "0" else f"{style}{STYLES[code]};"
        if text:
            drawn += f'<tspan style="{style}">{html.escape(text)}</tspan>'
    return drawn


lines = sys.stdin.read().splitlines()
width = 2 * MARGIN + LETTER * max(len(CODE.sub("", line)) for line in lines)
height = 2 * MARGIN + LINE * len(lines)
print(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    ' font-family="monospace" font-size="13" fill="#e6edf3">'
)
print('<rect width="100%" height="100%" rx="6" fill="#0d1117"/>')
for row, line in enumerate(lines, start=1):
    place = f'x="{MARGIN}" y="{MARGIN + LINE * row - 4}"'
    print(f'<text {place} xml:space="preserve">{spans(line)}</text>')
print("</svg>")
