"""`python -m tcstream`."""

from tcstream.cli.main import main

main()
