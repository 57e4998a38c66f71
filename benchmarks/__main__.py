"""Run benchmarks and print one Markdown table per suite. The exit status is 1 if a target is missed."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from .harness import PROJECT_ROOT, Case, Measurement, Workspace

SUITES = (
    "export",
    "pack",
    "size",
    "growth",
    "asset_builds",
    "loader",
    "morphs",
    "preview",
    "view",
    "commands",
    "interfaces",
)
TABLE_HEADER = f"| Job | Scene | meshpack | Peer | Peer's | Ratio | Target |\n{'|---' * 7}|"


def format_table_row(case: Case, measurement: Measurement) -> str:
    def format_value(value: float) -> str:
        return f"{value:.3g} {case.unit}" if value < 100 else f"{value:,.0f} {case.unit}"

    target = "" if case.min_ratio is None else f"{case.min_ratio:.3g}"
    cells = (
        case.job,
        case.scene,
        format_value(measurement.meshpack),
        case.peer,
        format_value(measurement.peer),
        f"**{measurement.ratio:.3g}**",
        f"{target} (missed)" if case.is_target_missed(measurement) else target,
    )
    return f"| {' | '.join(cells)} |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--scene", action="append", help="Run only the cases of this scene (repeatable)")
    parser.add_argument(
        "--job", action="append", metavar="TEXT", help="Run only the jobs that contain TEXT (repeatable)"
    )
    parser.add_argument("--peer", metavar="TEXT", default="", help="Run only the peers that contain TEXT")
    parser.add_argument("--list", action="store_true", help="List the selected cases without running them")
    parser.add_argument("--repeats", type=int, default=5, help="Timed runs per job (default: 5)")
    parser.add_argument(
        "--directory",
        type=Path,
        default=PROJECT_ROOT / "build" / "benchmarks",
        help="Directory for generated scenes and outputs (default: build/benchmarks)",
    )
    arguments = parser.parse_args()
    if unknown_suites := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown SUITE {', '.join(sorted(unknown_suites))}: expected {', '.join(SUITES)}")
    if arguments.repeats < 1:
        parser.error(f"invalid --repeats {arguments.repeats}: expected an integer >= 1")
    return arguments


def select_cases(suite: str, arguments: argparse.Namespace) -> list[Case]:
    return [
        case
        for case in import_module(f".{suite}", __package__).list_cases()
        if case.scene in (arguments.scene or [case.scene])
        and any(text in case.job for text in arguments.job or [""])
        and arguments.peer in case.peer
    ]


def main() -> int:
    arguments = parse_arguments()
    cases_by_suite = {
        suite: cases for suite in arguments.suites or SUITES if (cases := select_cases(suite, arguments))
    }
    if not cases_by_suite:
        sys.exit("error: no case matches --scene, --job and --peer. Use --list to show all cases")

    workspace = Workspace(arguments.directory.resolve(), arguments.repeats)
    has_missed_target = False
    for suite, cases in cases_by_suite.items():
        if arguments.list:
            print(*(f"{suite}: {case.job}; {case.scene}; {case.peer}" for case in cases), sep="\n")
            continue
        print(f"\n{suite}\n\n{TABLE_HEADER}")
        for case in cases:
            measurement = case.measure(workspace, case.scene)
            print(format_table_row(case, measurement), flush=True)
            has_missed_target |= case.is_target_missed(measurement)
    return int(has_missed_target)


if __name__ == "__main__":
    sys.exit(main())
