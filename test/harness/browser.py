"""Headless Chromium, driven over the pipe of its DevTools protocol. It reaches only 127.0.0.1."""
import base64
import contextlib
import json
import shutil
import subprocess

import pytest

from harness.waiting import wait_until

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-extensions", "--disable-breakpad", "--no-proxy-server", "--hide-scrollbars",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowLeft": 37}


class Browser(contextlib.AbstractContextManager):
    def __init__(self, profile):
        if not shutil.which("chromium"):
            pytest.skip("needs chromium")
        # It reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *FLAGS,
             f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread = b""
        self.last_id = 0
        self.events = []

    def __exit__(self, *_):
        self.call("Browser.close")
        self.process.communicate(timeout=60)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "the browser has exited"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, session=None, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params}
        self.process.stdin.write(
            json.dumps(request | ({"sessionId": session} if session else {})).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.last_id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]


class Tab(contextlib.AbstractContextManager):
    def __init__(self, browser):
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target,
                                    flatten=True)["sessionId"]
        for domain in "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.set_screen()

    def __exit__(self, *_):
        self.browser.call("Target.closeTarget", targetId=self.target)
        self.browser.events.clear()

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def events(self, *methods):
        return [event["params"] for event in self.browser.events
                if event.get("sessionId") == self.session and event["method"] in methods]

    def complaints(self):
        """Exceptions, refusals by the security policy, failed requests and all that was logged."""
        return self.events("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def set_screen(self, width=1200, theme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": theme}])

    def open(self, url):
        assert "errorText" not in self.call("Page.navigate", url=url)

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        """What is shown of each such element, with single spaces."""
        found = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter(one => one.checkVisibility()).map(one => one.innerText)")
        return [" ".join(text.split()) for text in found]

    def text(self, selector="body"):
        return " ".join(self.texts(selector))

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.text(selector),
                   lambda: f"{text!r} in {self.text(selector)!r}; {self.complaints()}")

    def press(self, key):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key,
                      windowsVirtualKeyCode=KEY_CODES[key], text="\r" if key == "Enter" else "")

    def type(self, text):
        for letter in text:
            self.call("Input.insertText", text=letter)

    def screenshot(self):
        """The whole page as a PNG."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        return base64.b64decode(self.call("Page.captureScreenshot", captureBeyondViewport=True,
                                          clip={**size, "scale": 1})["data"])
