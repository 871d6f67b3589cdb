"""A process that carries out the runs that it is sent, and stops when its parent does."""

import _thread
import os
import pickle
import queue
import signal
import sys
import threading


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    # A user's code may print or read, and must not touch these pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have it ignored
    sys.path[:] = pickle.load(requests)
    waiting: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(requests))
        except (EOFError, pickle.UnpicklingError):
            _thread.interrupt_main()  # as Ctrl-C would, so that the trainer saves
            waiting.put(None)

    threading.Thread(target=listen, daemon=True).start()
    while (packed := waiting.get()) is not None:
        pickle.loads(packed).carry_out()
        replies.write(b"\n")


if __name__ == "__main__":
    try:
        main()
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(130)
