"""`python -m searchannot`."""

from searchannot.cli import main

main()
