"""The same as `bezique train`."""

import sys

from agents._app.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
