"""The command line."""

import argparse
import sys

from .manifest import ManifestError
from .project import Project


def _parser():
    parser = argparse.ArgumentParser(prog="kiln", description="Build what is out of date.")
    parser.add_argument("targets", nargs="*", help="steps to build (default: all)")
    parser.add_argument("-C", "--directory", default=".", help="the project's folder")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="list what would run")
    mode.add_argument("--clean", action="store_true", help="remove outputs and state")
    return parser


def main(argv=None):
    args = _parser().parse_args(argv)
    project = Project(args.directory)
    targets = args.targets or None
    try:
        if args.clean:
            project.clean()
            return 0
        if args.dry_run:
            for name, reason in project.explain(targets).items():
                print(f"{name}: {reason}")
            return 0
        report = project.build(targets)
    except ManifestError as error:
        print(f"kiln: {error}", file=sys.stderr)
        return 2
    print(report)
    return 0 if report.ok else 1


if __name__ == "__main__":
    sys.exit(main())
