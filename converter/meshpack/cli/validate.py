"""`meshpack validate`."""

import argparse
import json
from pathlib import Path

from ..core.diagnostics import Diagnostic, MeshpackError
from ..core.report import Report
from ..pipeline.config import Configuration
from ..pipeline.validation import FileValidator
from .console import print_error, print_report, write_result
from .flags import add_options, get_option_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="Any input of pack, or an .mpk file"
    )
    parser.add_argument("--json", action="store_true", help="Print errors and warnings to stdout as JSON")
    add_options(parser, "diagnostics", "scene", "assets", "blender")


def run(args: argparse.Namespace, _: Report) -> int:
    validator = FileValidator(Configuration(get_option_values(args)))
    results = []
    for path in args.files:
        result = validator.validate_path(path)
        results.append(
            {
                "file": str(path),
                "valid": not result.errors,
                "errors": list(map(_serialize_diagnostic, result.errors)),
                "warnings": list(map(_serialize_diagnostic, result.report.warnings)),
            }
        )
        if not args.json:
            print_report(result.report)
            print_error(MeshpackError.from_diagnostics(result.errors))
    if args.json:
        write_result(json.dumps(results, indent=2) + "\n")
    return int(not all(result["valid"] for result in results))


def _serialize_diagnostic(diagnostic: Diagnostic) -> dict[str, str]:
    return {
        "cause": diagnostic.cause,
        "remedy": diagnostic.remedy,
        "place": diagnostic.place,
        "file": diagnostic.file,
        "code": diagnostic.code,
    }
