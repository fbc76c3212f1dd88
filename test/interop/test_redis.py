"""The redis input against redis-server."""
import shutil
import subprocess
import time

import pytest

from harness.certificates import Authority
from harness.ports import free_port
from harness.waiting import wait_until

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is missing")


class Redis:
    """Every command counts as slow."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.process = None

    def start(self, *options):
        self.stop()
        self.process = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "",
             "--unixsocket", "redis.sock", "--slowlog-log-slower-than", "0",
             "--slowlog-max-len", "5000", *map(str, options)],
            cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until((self.folder / "redis.sock").exists, "redis-server")

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def run(self, *commands):
        return subprocess.run(["redis-cli", "-s", "redis.sock"], input="\n".join(commands),
                              cwd=self.folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def redis(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def configure(holdfast, http, redis):
    def write(**settings):
        holdfast.configure(outputs=[http.output()], inputs=[
            {"type": "redis", "id": "slow", "hosts": [f"127.0.0.1:{redis.port}"],
             "scan_frequency": "50ms", **settings}])
    write()
    return write


def sets(start, stop):
    return [f"SET key{n} value" for n in range(start, stop)]


def shipped(http):
    return [message for message in http.messages if message.startswith("SET")]


def test_an_entry_becomes_an_event(holdfast, http, redis, configure):
    configure(hosts=["unix:redis.sock"])
    redis.run("CLIENT SETNAME pump", 'SET key "a b\\x00" EX 5')
    holdfast.once()
    event = http.events[-1]
    slowlog = event["redis"]["slowlog"]
    assert event["message"] == "SET key a b\0 EX 5"
    assert (slowlog["cmd"], slowlog["key"], slowlog["args"]) == ("SET", "key", ["a b\0", "EX", "5"])
    assert slowlog["client"]["name"] == "pump" and isinstance(slowlog["duration"]["us"], int)
    assert event["service"]["address"] == "unix:redis.sock"


def test_each_entry_comes_once_and_the_log_is_left_alone(holdfast, http, redis, configure):
    for start, stop in (0, 2000), (2000, 2000), (2000, 2300):
        redis.run(*sets(start, stop))
        holdfast.once()
    assert shipped(http) == sets(0, 2300)
    assert int(redis.run("SLOWLOG LEN")) > 2300


@pytest.mark.parametrize("after", [3, 30], ids=["fewer entries", "more entries"])
def test_a_restart_of_the_server_is_noticed(holdfast, http, redis, configure, after):
    redis.run(*sets(0, 10))
    holdfast.once()
    seen = http.events[-1]["@timestamp"]
    wait_until(lambda: time.strftime("%FT%T.000Z", time.gmtime()) > seen, "the next second")
    redis.start()
    redis.run(*sets(10, 10 + after))
    holdfast.once()
    assert shipped(http) == sets(0, 10 + after)


def test_polling_goes_on_through_an_outage(holdfast, http, redis, configure):
    redis.stop()
    agent = holdfast.start()
    agent.wait_for_log("refused")
    redis.start()
    redis.run(*sets(0, 3))
    http.wait_for_messages(sets(0, 3))
    agent.stop()
    assert agent.log.count("refused") == 1


def test_entries_that_overflowed_are_counted(holdfast, http, redis, configure):
    redis.run("CONFIG SET slowlog-max-len 10")
    holdfast.once()
    last = http.events[-1]["redis"]["slowlog"]["id"]
    redis.run(*sets(0, 100))
    log = holdfast.once().stderr
    assert f"{http.events[-10]['redis']['slowlog']['id'] - last - 1} entries left the slow" in log
    assert shipped(http) == sets(90, 100)


def test_a_user_with_a_password_over_tls(holdfast, http, redis, configure, tmp_path):
    authority, port = Authority(tmp_path), free_port()
    server = authority.issue()
    redis.start("--tls-port", port, "--tls-cert-file", server.certificate, "--tls-key-file",
                server.key, "--tls-auth-clients", "no")
    redis.run("ACL SETUSER reader on '>two words' +slowlog|get", *sets(0, 1))
    settings = {"hosts": [f"127.0.0.1:{port}"], "ssl": authority.trust(), "username": "reader"}
    configure(password="wrong", **settings)
    assert "WRONGPASS" in holdfast.once(expect=1).stderr
    configure(password="two words", **settings)
    holdfast.once()
    assert shipped(http) == sets(0, 1)


def test_a_server_that_is_not_redis_is_named(holdfast, http, configure):
    configure(hosts=[http.address])
    assert "not that of a Redis server" in holdfast.once(expect=1).stderr


def test_entries_behind_a_slow_pattern_are_read_in_steps_and_once(holdfast, http, redis, configure):
    grok = {"grok": {"field": "message", "patterns": [r"^(\w+\s?)+$"]}}
    lines = [f"SET key{n} {'a' * 30}!" for n in range(1000)]
    configure(processors=[grok])
    redis.run(*lines)
    agent = holdfast.start()
    assert wait_until(lambda: holdfast.status()["inputs"][0]["read"], "the first step") < 1000
    agent.stop()
    holdfast.once()
    assert shipped(http) == lines
