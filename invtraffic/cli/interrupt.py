"""Ctrl-C ends the command, whatever it is doing."""

import os
import signal
import socket
from threading import Thread
from time import sleep

INTERRUPTED = 130
_SECONDS_TO_WIND_DOWN = 1.0


def leave_soon_after_ctrl_c() -> None:
    """Unwind, but leave anyway if a library swallows the interrupt or a thread keeps working.

    Python runs a handler only when compiled code returns, but writes to the wake-up socket at once.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while receiver.recv(1) != bytes([signal.SIGINT]):
            pass
        sleep(_SECONDS_TO_WIND_DOWN)
        os._exit(INTERRUPTED)

    Thread(target=watch, daemon=True).start()
