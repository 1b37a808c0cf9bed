"""Drives headless Chromium over its debugging pipe, so that it needs no driver and no port."""
import contextlib
import json
import os
import shutil
import subprocess

import pytest

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-dev-shm-usage",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]


class Page:
    def __init__(self, process):
        self.process, self.unread, self.calls, self.events = process, b"", 0, []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Network.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 16)
            assert more, "the browser ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, path):
        self.call("Page.navigate", url=path.as_uri())
        while not self.value("location.protocol == 'file:' && document.readyState == 'complete'"):
            pass

    def resize(self, width):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                  deviceScaleFactor=1, mobile=False)

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def shown(self, selector):
        """The text of each element that matches and can be seen."""
        return self.value(f"[...document.querySelectorAll({selector!r})]"
                          ".filter(e => e.checkVisibility()).map(e => e.textContent)")

    def click(self, selector):
        x, y = self.value(f"{{ const e = document.querySelector({selector!r}); e.scrollIntoView();"
                          "const box = e.getBoundingClientRect(); [box.x + 5, box.y + 5] }")
        for action in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=action, x=x, y=y, button="left",
                      clickCount=1)

    def requests(self):
        return [event["params"]["request"]["url"] for event in self.events
                if event.get("method") == "Network.requestWillBeSent"]


@contextlib.contextmanager
def chromium(profile):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    # It takes commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh",
               "timeout", "300", "chromium", f"--user-data-dir={profile}", *FLAGS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()
