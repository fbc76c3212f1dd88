"""A network link on loopback that counts its bytes, and may be slow, far away and unreliable."""
import asyncio
import contextlib
import socket
import threading
import time

PACKET = 1400


class Link:
    """`rate` is bytes a second and `delay` seconds, each way. Connecting takes a round trip."""

    def __init__(self, to_port: int, rate: float = 0, delay: float = 0) -> None:
        self.to_port, self.rate, self.delay = to_port, rate, delay
        self.bytes = 0  # in both directions, without TCP's own
        self.connections = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._open: set[asyncio.Future[tuple[None, None]]] = set()

    def __enter__(self) -> "Link":
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, sock=self._listener))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        time.sleep(0.1)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def cut(self) -> None:
        """Ends every connection. What is on its way is lost."""
        self._loop.call_soon_threadsafe(lambda: [both.cancel() for both in list(self._open)])

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter,
                     free_at: float) -> None:
        while data := await source.read(PACKET if self.rate else 1 << 20):
            self.bytes += len(data)
            if not self.rate:
                sink.write(data)
                continue
            free_at = max(free_at, self._loop.time() - 0.01) + len(data) / self.rate
            await asyncio.sleep(free_at - self._loop.time())
            self._loop.call_later(self.delay, self._deliver, sink, data)
        await asyncio.sleep(self.delay)
        sink.close()

    @staticmethod
    def _deliver(sink: asyncio.StreamWriter, data: bytes) -> None:
        if not sink.is_closing():
            sink.write(data)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.to_port)
        connected_at = self._loop.time() + 2 * self.delay
        both = asyncio.gather(self._carry(reader, far_writer, connected_at),
                              self._carry(far_reader, writer, connected_at))
        self._open.add(both)
        with contextlib.suppress(asyncio.CancelledError, OSError):
            await both
        self._open.discard(both)
        writer.transport.abort()
        far_writer.transport.abort()
