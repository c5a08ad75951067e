"""`python -m tabtwin`."""

from tabtwin.cli.main import main

main()
