"""Work for a training process, which can import nothing from a test's own module."""

import signal


def interrupted(_report, _stop):
    for name in ("SIGINT", "SIGBREAK"):
        if hasattr(signal, name):
            signal.raise_signal(getattr(signal, name))
    return "finished"


def mistaken(_report, _stop):
    return {}["key"]
