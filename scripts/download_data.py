"""`earthrecord download`, under the name and with the flags of the authors' script."""

import sys

from earthrecord.cli import main

if __name__ == "__main__":
    main(["download", *sys.argv[1:]])
