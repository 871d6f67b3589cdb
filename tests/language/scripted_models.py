"""Stand-ins for a language model. They are in a file so that other processes can load them."""

import os
import re
import time
import zlib

import agents


def first_legal(prompt):
    return re.findall(r"Legal moves: (.*?)[,.]", prompt)[-1]


def stammering(prompt):
    """Answers junk to about half of all prompts, always the same ones."""
    return "Hmm \ud83d" if zlib.crc32(prompt.encode(errors="replace")) % 2 else first_legal(prompt)


class Stammering(agents.LanguageAgent):
    def __init__(self):
        super().__init__(stammering, retries=1)


class Slow(agents.LanguageAgent):
    def __init__(self):
        self.pauses = [1.5]
        super().__init__(self.answer)

    def answer(self, prompt):
        time.sleep(self.pauses.pop() if self.pauses else 0)
        return first_legal(prompt)


class Wrapping:
    """An ordinary bot that asks a model inside."""

    def choose(self, view):
        return agents.LanguageAgent(stammering, retries=0).choose(view)


class Unreliable(agents.LanguageAgent):
    """Fails after 50 calls, in the way that the environment says. A file notes that it loaded."""

    def __init__(self):
        self.trouble, self.count = os.getenv("TROUBLE_" + "NOW"), 0
        if self.trouble == "loading" and os.path.exists("loaded"):
            raise MemoryError("the device is full")
        open("loaded", "w").close()
        super().__init__(self.answer, waits=[0])

    def answer(self, prompt):
        self.count += 1
        if self.count > 50 and self.trouble == "crash":
            os._exit(1)
        if self.count > 50 and self.trouble == "outage":
            raise ConnectionError("503")
        return first_legal(prompt)
