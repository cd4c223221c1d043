"""Hands the process over to the gearshift command that the package carries."""

import os
import signal
import sys

from gearshift._host import COMMAND, stand_in_folders


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    stand_ins = [f"--plugin-path={folder}" for folder in stand_in_folders()]
    os.execv(COMMAND, [COMMAND, *stand_ins, *sys.argv[1:]])


if __name__ == "__main__":
    main()
