"""The entry point of `python -m vpatch`."""

from vpatch.main import main

main()
