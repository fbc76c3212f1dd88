"""The kafka output against a stand-in for one broker. test/interop has a mock cluster."""
import json
import time

import pytest

from harness.certificates import Authority
from harness.feeding import dead_letters, tail_into, wait_for_state
from harness.holdfast import append, numbered
from harness.kafka import HOUR_MS, Kafka
from harness.outputs import deliver, lines_input, records_input
from harness.waiting import wait_until


@pytest.fixture
def kafka(full_build):
    with Kafka() as broker:
        yield broker


def stamped(**times_ms):
    return [{"message": name, "@timestamp": time_ms} for name, time_ms in times_ms.items()]


def test_records_have_the_time_of_sending(holdfast, kafka):
    now_ms = int(time.time() * 1000)
    records = stamped(old=now_ms - 30 * 24 * HOUR_MS, ahead=now_ms + 2 * HOUR_MS)
    deliver(holdfast, kafka.output(), records_input(holdfast, records))
    assert kafka.messages == ["old", "ahead"]
    assert all(now_ms <= record.time_ms <= time.time() * 1000 for record in kafka.records)
    assert json.loads(kafka.records[0].value)["@timestamp"] < time.strftime("%Y-%m-%d")


def test_records_can_have_the_time_of_the_event(holdfast, kafka):
    now_ms = int(time.time() * 1000)
    records = stamped(first=now_ms - HOUR_MS, ahead=now_ms + 2 * HOUR_MS, last=now_ms - 1)
    deliver(holdfast, kafka.output(timestamp="event_time"), records_input(holdfast, records))
    assert [record.time_ms for record in kafka.records] == [now_ms - HOUR_MS, now_ms - 1]
    assert dead_letters(holdfast) == ["ahead"]


def test_a_wrong_clock_is_no_fault_of_an_event(holdfast, kafka):
    kafka.clock_error_ms = -2 * HOUR_MS
    tail_into(holdfast, numbered(0, 10), kafka.output())
    agent = holdfast.start()
    agent.wait_for_log("is a clock wrong?")
    kafka.clock_error_ms = 0
    kafka.wait_for_messages(numbered(0, 10))
    agent.stop()
    assert not dead_letters(holdfast)


@pytest.mark.parametrize("fates, settings", [
    (["sent", "hangup", "sent", "sent", "hangup"], {}), (["hangup"] * 3, {}),
    (["sent", "silence"], {"timeout": "9s"})], ids=["hangups", "from the start", "silence"])
def test_lost_replies_make_no_duplicates(holdfast, kafka, fates, settings):
    waiting, lines = list(fates), numbered(0, 20000)
    kafka.reply_fate = lambda: waiting.pop(0) if waiting else "sent"
    deliver(holdfast, kafka.output(**settings), lines_input(holdfast, lines))
    assert not waiting and kafka.messages == lines


def test_a_missing_topic_holds_up_no_other(holdfast, kafka):
    records = [{"message": f"line {n}", "to": "logs" if n % 10 else "gone"} for n in range(200)]
    kafka.missing_topics = {"gone"}
    holdfast.configure(inputs=[records_input(holdfast, records)],
                       outputs=[kafka.output(topic="%{to}", timeout="5s", bulk_max_size=50)])
    holdfast.start()
    wait_until(lambda: sorted(dead_letters(holdfast)) == sorted(numbered(0, 200)[::10]), "letters")
    wait_for_state(holdfast, "idle")
    assert len(set(kafka.messages)) == 180
    assert "topic gone" in holdfast.stored("--dead")[0]["dead_letter"]["reason"]

    kafka.missing_topics = set()
    append(holdfast.folder / "app.log", [json.dumps({"message": "created", "to": "gone"})])
    kafka.wait_for_messages(["created"])


def test_a_restart_of_the_broker_makes_no_duplicates(holdfast, kafka):
    log = tail_into(holdfast, numbered(0, 10), kafka.output())
    agent = holdfast.start()
    kafka.wait_for(10)
    wait_for_state(holdfast, "idle")
    kafka.reply_fate = lambda: "hangup"
    append(log, numbered(10, 20))
    kafka.wait_for(20)
    kafka.stop()
    kafka.reply_fate = lambda: "sent"
    kafka.start()
    wait_until(lambda: holdfast.output_status("out")["delivered"] == 20, "the acknowledgement")
    agent.stop()
    assert kafka.messages == numbered(0, 20)


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_client_certificate_brings_its_chain(holdfast, kafka, tmp_path, is_inline):
    root, stranger = Authority(tmp_path), Authority(tmp_path, "stranger")
    intermediate = Authority(tmp_path, "intermediate", root)
    device = intermediate.issue("device")
    device.certificate.write_text(device.certificate.read_text()
                                  + intermediate.certificate.read_text())
    with_bom = tmp_path / "saved.pem"
    with_bom.write_text(root.certificate.read_text(), encoding="utf-8-sig")
    settings = {"certificate_authorities": [stranger.certificate, with_bom], **device.settings()}
    if is_inline:
        settings.update(certificate=device.certificate.read_text(), key=device.key.read_text())
    kafka.tls = root.server_context(require_client=True)
    deliver(holdfast, kafka.output(ssl=settings), lines_input(holdfast, ["one"]))
    assert kafka.messages == ["one"]
