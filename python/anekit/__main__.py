"""The `anekit` command, which hands the process over to the tool."""

import os
import signal
import sys

from anekit._files import find_built


def main() -> None:
    tool = find_built("anekit")
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(tool, ["anekit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
