"""The throughput results as a bar chart."""

import math

COLOURS = ["#2a6fb0", "#e0912f", "#4b9e63"]
LEFT, TOP, BAR, GAP, DOUBLING = 100, 56, 8, 9, 110


def write_chart(path, results):
    """`results` has, for each CPU and program, the speed at each scale. The last scale is drawn."""
    programs = list(next(iter(results.values())))
    group = BAR * len(results) + GAP
    bottom = TOP + group * len(programs)

    def x_of(speed):
        return LEFT + DOUBLING * math.log2(max(speed, 0.5) / 0.5)

    shapes = ['<rect width="100%" height="100%" fill="white"/>',
              f'<text x="{LEFT}" y="18" font-weight="bold">Speed relative to qemu-user (log scale)</text>']
    for speed in (0.5, 1, 2, 4, 8, 16):
        x = x_of(speed)
        shapes += [f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{"#333" if speed == 1 else "#ddd"}"/>',
                   f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{speed}×</text>']
    for row, program in enumerate(programs):
        shapes.append(f'<text x="{LEFT - 8}" y="{TOP + group * row + 16}" text-anchor="end">{program}</text>')
    for column, (cpu, speeds) in enumerate(results.items()):
        shapes.append(f'<text x="{LEFT + 90 * column}" y="38" fill="{COLOURS[column]}">■ {cpu}</text>')
        for row, program in enumerate(programs):
            start, end = sorted([x_of(1), x_of(speeds[program][-1])])
            shapes.append(f'<rect x="{start:.0f}" y="{TOP + group * row + BAR * column}" width="{end - start:.0f}" '
                          f'height="{BAR - 1}" fill="{COLOURS[column]}"/>')
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="{x_of(16) + 24:.0f}" height="{bottom + 26}" '
                    'font-family="sans-serif" font-size="13">\n' + "\n".join(shapes) + "\n</svg>\n")
