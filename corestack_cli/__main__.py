"""`python -m corestack_cli` is the `corestack` command."""

from corestack_cli.cli.app import main

main()
