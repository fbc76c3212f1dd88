"""Batches that are large enough to be compressed off the loop."""
import pytest

from harness.disks import noise
from harness.outputs import lines_input
from harness.receivers import HttpReceiver


@pytest.mark.parametrize("settings", [{"compression": "gzip"}, {"compression": "zstd"}])
def test_order_holds_through_cuts_reloads_stops_and_kills(holdfast, settings):
    """Each comes with a fresh backlog, and so most likely while a batch is being compressed."""
    lines = []

    def configure(timeout):
        holdfast.configure(inputs=[lines_input(holdfast)], shutdown_timeout="1ms",
                           outputs=[receiver.output(**settings, compression_level=9,
                                                    timeout=timeout)])

    def add_backlog():
        fresh = list(noise(len(lines), len(lines) + 3000))
        lines.extend(fresh)
        lines_input(holdfast, fresh)
        receiver.wait_for_messages(fresh[:1])

    with HttpReceiver() as receiver:
        configure("30s")
        agent = holdfast.start()
        add_backlog()
        receiver.stop()
        receiver.start()
        add_backlog()
        configure("31s")
        agent.reload()
        add_backlog()
        agent.stop()
        agent = holdfast.start()
        add_backlog()
        agent.kill()
        holdfast.start()
        receiver.wait_for_messages(lines)
    assert receiver.first_deliveries == lines
