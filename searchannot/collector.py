"""Set Python's garbage collector for a process that is ours alone: a command, or one of its workers."""

import atexit
import gc


def collect_rarely() -> None:
    """Make the garbage collector run rarely.

    Importing makes half a million objects that last. At the usual threshold, they would be searched many times.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
