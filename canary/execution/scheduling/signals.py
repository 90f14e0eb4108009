"""The signals that stop a run."""

import signal


def stop_on_signals() -> None:
    """Each acts as Ctrl-C does, so that the reports are still written. A SIGHUP that `nohup` ignores stays ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
