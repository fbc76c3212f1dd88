"""What outputs hold at once must not follow their number."""
import threading

from harness.admin import log_input
from harness.disks import noise
from harness.receivers import HttpReceiver, Reply

KIB = 1024


def test_many_outputs_send_smaller_batches_and_start_smaller_still(holdfast, http):
    lines = noise(0, 700)
    holdfast.configure(spool={"flush_interval": "1h"}, inputs=[log_input(holdfast, lines)],
                       outputs=[http.output(id=f"out{n}", url=f"{http.url}{n}") for n in range(32)])
    holdfast.once()
    for n in range(32):
        requests = [request for request in http.requests if request.path == f"/{n}"]
        assert [event["message"] for request in requests for event in request.events] == lines
        sizes = [len(request.body) for request in requests]
        assert sizes[0] < 140 * KIB < max(sizes) < 560 * KIB


def test_an_output_that_hangs_on_a_huge_event_holds_up_no_other(holdfast, http):
    lines = ["before", "x" * (3 << 20), "after"]
    has_huge, may_answer = threading.Event(), threading.Event()

    def hang_on_huge(request):
        if len(request.body) > 1 << 20:
            has_huge.set()
            may_answer.wait()
        return Reply()

    with HttpReceiver() as slow:
        slow.respond = hang_on_huge
        http.respond = lambda request: Reply() if has_huge.is_set() else Reply(503)
        holdfast.configure(inputs=[log_input(holdfast, lines)],
                           outputs=[slow.output(id="slow", timeout="1h"), http.output()])
        holdfast.start()
        try:
            http.wait_for_messages(lines)
        finally:
            may_answer.set()
        slow.wait_for_messages(lines)
