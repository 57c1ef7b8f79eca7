"""`wingice record`: back up or restore the record."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from wingice.errors import InvalidInput
from wingice_cli import serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("backup", "restore"), help="restore needs an empty database")
    parser.add_argument(
        "file", type=Path, help="the backup: one SQLite file, whichever database it came from"
    )
    serve.add_setting_flags(parser, "database_url")
    parser.add_argument(
        "--database-dir",
        type=Path,
        metavar="DIR",
        help="the PostgreSQL directory of a stopped `wingice stack`",
    )


def run(args: argparse.Namespace) -> int:
    from wingice_cli.stack.postgres import run_postgres
    from wingice_gateway.storage.backup import back_up_record, restore_record
    from wingice_gateway.storage.database import get_default_url

    if args.database_dir and "database_url" in args:
        raise InvalidInput("Pass --database-url or --database-dir, not both.")
    if args.database_dir and args.action == "backup" and not args.database_dir.is_dir():
        raise InvalidInput(f"--database-dir={args.database_dir} is not a directory.")
    with ExitStack() as stack:
        if args.database_dir:
            url = stack.enter_context(run_postgres(args.database_dir)).url
        else:
            url = serve.parse_settings(args, host="127.0.0.1").database_url or get_default_url()
        row_counts = (
            back_up_record(url, args.file) if args.action == "backup" else restore_record(args.file, url)
        )
    summary = ", ".join(f"{count:,} {table}" for table, count in sorted(row_counts.items()))
    print(f"{'Backed up to' if args.action == 'backup' else 'Restored from'} {args.file}: {summary}.")
    return 0
