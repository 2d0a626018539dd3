"""Holds the conformance runner's results to a list of passing cases that may only grow."""

import argparse
import json
import subprocess
import sys
from pathlib import Path


def read_failures(reports: list[Path]) -> dict[str, str | None]:
    """Maps "suite/case" to its failure, or to None if it passed. A report is named after its suite."""
    return {
        f"{report.stem}/{case}".strip(): failure
        for report in reports
        for case, failure in json.loads(report.read_text(encoding="utf-8")).items()
    }


def ever_listed(listing: Path) -> set[str]:
    """Every line that a commit has added to the list."""
    command = ["git", "log", "--format=", "--patch", "--unified=0", "--no-color", "--", str(listing)]
    patches = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    return {line[1:] for line in patches.splitlines() if line.startswith("+") and not line.startswith("+++")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="add the cases that now pass to the list")
    parser.add_argument("--excuse", action="append", default=[], help="a listed case that may fail in this run")
    parser.add_argument("listing", type=Path)
    parser.add_argument("reports", type=Path, nargs="+", help="what the runner wrote with --json")
    args = parser.parse_args()

    failures = read_failures(args.reports)
    passing = {case for case, failure in failures.items() if failure is None}
    listed = set(args.listing.read_text(encoding="utf-8").splitlines())
    if args.update:
        print(f"added {len(passing - listed)} cases")
        listed |= passing
        args.listing.write_text("".join(f"{case}\n" for case in sorted(listed)), encoding="utf-8")
    elif passing - listed:
        print(f"{len(passing - listed)} more cases pass; add them with .ci/conformance --update")

    # A case may leave the list only once the suite no longer has it.
    dropped = (ever_listed(args.listing) - listed) & failures.keys()
    for case in sorted(dropped):
        print(f"DROPPED {case}\n  the list may only grow")
    broken = listed - passing - set(args.excuse)
    for case in sorted(broken):
        print(f"FAIL {case}\n  {failures.get(case, 'the suite has no such case')}")
    print(f"{len(listed & passing)} passed, {len(broken) + len(dropped)} failed")
    return 1 if broken or dropped else 0


if __name__ == "__main__":
    sys.exit(main())
