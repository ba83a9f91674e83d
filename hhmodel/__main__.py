"""`python -m hhmodel`."""

from hhmodel.cli.main import main

main()
