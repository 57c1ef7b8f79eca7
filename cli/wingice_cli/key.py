"""`wingice key`: create or revoke an API key."""

import argparse
import sys
from pathlib import Path
from typing import get_args

from wingice_cli.options import get_environment_default
from wingice_gateway.keys import Role, add_key, revoke_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the key's holder; for the camera role, the camera's name")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--role", choices=get_args(Role), help="create a key with this role")
    action.add_argument("--revoke", action="store_true", help="remove every key with this name")
    default_path = get_environment_default("--keys", "keys.yaml")
    parser.add_argument("--keys", type=Path, default=default_path, metavar="FILE", help="the key file")


def run(args: argparse.Namespace) -> int:
    if args.revoke:
        revoke_keys(args.keys, args.name)
        print(f"Revoked. A server that reads {args.keys} refuses the key from now on.", file=sys.stderr)
    else:
        print(add_key(args.keys, args.name, args.role))
        print(f"The key is shown only once. {args.keys} stores its hash.", file=sys.stderr)
    return 0
