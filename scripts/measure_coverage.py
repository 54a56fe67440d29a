#!/usr/bin/env python3
"""scripts/measure_coverage.py BUILD LEAST: the share of the lines of src/ that ran, by gcov.

It fails under LEAST percent. BUILD/uncovered.txt lists the lines that did not run. A line of a
header, or of a kernel that is compiled many times, counts once.
"""

import collections
import json
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"


def read_counts(build: Path) -> dict[Path, dict[int, bool]]:
    """For each file, whether each line ran. It goes by the notes, so that no object is left out."""
    ran: dict[Path, dict[int, bool]] = collections.defaultdict(dict)
    for notes in sorted(build.glob("CMakeFiles/*.dir/src/**/*.gcno")):
        command = ["gcov", "--json-format", "--stdout", str(notes)]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        for file in json.loads(output)["files"]:
            path = (build / file["file"]).resolve()
            if path.is_relative_to(SOURCES) and path.exists():
                lines = ran[path.relative_to(SOURCES)]
                for line in file["lines"]:
                    number = line["line_number"]
                    lines[number] = lines.get(number, False) or line["count"] > 0
    return ran


def print_share(name: str, lines: list[bool]) -> float:
    share = 100 * sum(lines) / max(len(lines), 1)
    print(f"{name:<14} {sum(lines):>6} of {len(lines):>6} lines  {share:5.1f}%")
    return share


def main() -> None:
    build, least = Path(sys.argv[1]).resolve(), float(sys.argv[2])
    folders = collections.defaultdict(list)
    with open(build / "uncovered.txt", "w") as uncovered:
        for path, lines in sorted(read_counts(build).items()):
            folders[path.parts[0]] += lines.values()
            text = (SOURCES / path).read_text().splitlines()
            for number in sorted(number for number, ran in lines.items() if not ran):
                print(f"src/{path}:{number}: {text[number - 1].strip()}", file=uncovered)
    for name, outcomes in folders.items():
        print_share(f"src/{name}/", outcomes)
    if print_share("src/", [ran for outcomes in folders.values() for ran in outcomes]) < least:
        sys.exit(f"that is under {least:g}%: see {build / 'uncovered.txt'}")


if __name__ == "__main__":
    main()
