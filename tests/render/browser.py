"""Headless Chromium, driven through its DevTools protocol over a pair of pipes."""

import fcntl
import json
import os
import select
import shutil
import subprocess

CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # It cannot start as root otherwise, and it opens only the tests' own files.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-first-run",
]
PATIENCE_S = 120


class Browser:
    """One tab. `problems` collects what went wrong in its page, and `requests` what that loaded."""

    def __init__(self, folder):
        theirs_in, self.commands = os.pipe()
        self.replies, theirs_out = os.pipe()

        def give_pipes():
            spare = [fcntl.fcntl(end, fcntl.F_DUPFD, 5) for end in (theirs_in, theirs_out)]
            os.dup2(spare[0], 3)
            os.dup2(spare[1], 4)

        with open(folder / "chromium.log", "w") as log:
            self.process = subprocess.Popen(
                [CHROMIUM, *FLAGS, f"--user-data-dir={folder / 'profile'}"],
                env={**os.environ, "HOME": str(folder), "TMPDIR": "/tmp"},
                stdout=log,
                stderr=log,
                close_fds=False,
                preexec_fn=give_pipes,  # noqa: PLW1509
            )
        os.close(theirs_in)
        os.close(theirs_out)
        self.unread, self.count, self.session = b"", 0, {}
        self.problems, self.requests, self.is_loaded = [], [], False
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")

    def close(self):
        os.close(self.commands)  # Chromium ends when its pipe does.
        self.process.wait(PATIENCE_S)
        os.close(self.replies)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE_S)[0], "Chromium does not answer"
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has ended: see chromium.log"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(details)
        assert event != "Page.javascriptDialogOpening", details
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        self.is_loaded |= event == "Page.loadEventFired"
        return message

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url):
        size = {"width": 1400, "height": 860, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.problems, self.requests, self.is_loaded = [], [], False
        self.call("Page.navigate", url=url)
        while not self.is_loaded:
            self.receive()
        self.settle()

    def evaluate(self, script):
        result = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def settle(self):
        """Waits until what was asked for has been drawn."""
        self.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)
        self.settle()

    def click(self, x, y, count=1):
        self.mouse("Pressed", x, y, button="left", clickCount=count)
        self.mouse("Released", x, y, button="left", clickCount=count)

    def click_on(self, selector):
        box = self.box(selector)
        self.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def box(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
