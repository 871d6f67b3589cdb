"""Headless Firefox, driven through Marionette, which it has built in.

Playwright needs a build of its own, and every other driver needs a further program.
"""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

_PATIENCE = 120  # seconds
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for one
# Marionette itself turns off updates, telemetry and the like. This keeps the rest on the machine.
_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def send(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert error is None, error
        return result.get("value", result) if isinstance(result, dict) else result

    def evaluate(self, expression, *arguments):
        return self.send("ExecuteScript", script=f"return {expression}", args=arguments)

    def wait_for(self, selector):
        return _awaited(lambda: self.evaluate("document.querySelector(arguments[0])", selector))

    def text(self, selector):
        return self.evaluate("arguments[0].innerText", self.wait_for(selector))

    def click(self, selector):
        self.send("ElementClick", id=self.wait_for(selector)[_ELEMENT])

    def type(self, selector, text):
        self.send("ElementSendKeys", id=self.wait_for(selector)[_ELEMENT], text=text)

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


def _awaited(find):
    deadline = time.monotonic() + _PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def firefox(profile):
    """A browser with its profile in a new folder. Where there is none, the test is skipped."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no firefox on PATH")
    profile.mkdir()
    lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            file = profile / "MarionetteActivePort"
            port = int(_awaited(lambda: file.exists() and file.read_text()))
            with socket.create_connection(("127.0.0.1", port), _PATIENCE) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()
