"""The same as `bezique evaluate`."""

import sys

from agents._app.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
