#include "inputs/network/datagrams.h"

#include "core/base/report.h"
#include "core/base/units.h"
#include "core/net/socket.h"
#include "core/wire/syslog.h"

#include <linux/sock_diag.h>
#include <unistd.h>

/* No UDP datagram is longer, and a Unix one only if its sender has enlarged its buffer. */
#define LONGEST_DATAGRAM (256 * KIB)

const struct setting datagram_settings[] = {
	SETTING("read_buffer", as_size, struct datagrams, read_buffer, "4MiB",
		"Ask the kernel to hold this much of a burst of datagrams. Without CAP_NET_ADMIN, "
		"the sysctl net.core.rmem_max caps it.",
		.min = KIB, .max = 512 * MIB),
	SETTINGS_END,
};

/* SO_RXQ_OVFL gives the same count, but only with the next datagram that gets through. */
static void count_drops(struct datagrams *datagrams)
{
	uint32_t memory[SK_MEMINFO_VARS] = {0};
	socklen_t len = sizeof(memory);

	if (getsockopt(datagrams->fd, SOL_SOCKET, SO_MEMINFO, memory, &len) != 0) {
		log_fault(&datagrams->fault, "input %s: cannot count dropped datagrams: %s",
			  datagrams->intake->id, strerror(errno));
		return;
	}
	if (memory[SK_MEMINFO_DROPS] == datagrams->kernel_drops)
		return;
	datagrams->dropped += memory[SK_MEMINFO_DROPS] - datagrams->kernel_drops;
	datagrams->kernel_drops = memory[SK_MEMINFO_DROPS];
	log_fault(&datagrams->fault,
		  "input %s: the kernel dropped datagrams that came faster than they could be "
		  "stored; `holdfast status` counts them; raise read_buffer, or send over TCP",
		  datagrams->intake->id);
}

static void add_event(struct datagrams *datagrams, const struct origin *origin, size_t len)
{
	struct batch *batch = &datagrams->batch;
	struct str text =
		syslog_trim(str_head(str_of(datagrams->space, len), (size_t)datagrams->max_size));

	datagrams->received++;
	if (text.len == 0)
		return;
	struct event *event =
		batch_add(batch, origin, event_read_time(), arena_copy(&batch->arena, text));
	if (datagrams->decode)
		datagrams->decode(datagrams, event, &batch->arena);
	if (len > datagrams->max_size) {
		datagrams->truncated++;
		event_add_flag(event, &batch->arena, "truncated");
	}
}

static bool is_same_peer(const struct endpoint *a, const struct endpoint *b)
{
	return str_equal(str_of(&a->storage, a->len), str_of(&b->storage, b->len));
}

/* Emits one batch. Returns its cost, or 0 if it emptied the socket. */
static size_t read_batch(struct datagrams *datagrams)
{
	enum { COST_OF_A_READ = 256 };
	const struct origin *origin = NULL;
	struct endpoint previous = {0};
	size_t cost = 0;

	while (cost < RECORD_BATCH_BYTES) {
		struct endpoint peer = {.storage.ss_family = AF_UNIX, .len = sizeof(peer.storage)};
		ssize_t len = recvfrom(datagrams->fd, datagrams->space, (size_t)datagrams->max_size,
				       MSG_TRUNC, &peer.any, &peer.len);

		if (len < 0) {
			if (errno != EAGAIN && errno != EINTR)
				log_fault(&datagrams->fault, "input %s: receive: %s",
					  datagrams->intake->id, strerror(errno));
			cost = 0;
			break;
		}
		if (!origin || !is_same_peer(&peer, &previous))
			origin = record_origin(&datagrams->batch.arena, datagrams->intake,
					       endpoint_show(&peer.any).text);
		previous = peer;
		add_event(datagrams, origin, (size_t)len);
		cost += (size_t)len + COST_OF_A_READ;
		if (!intake_process(datagrams->intake, &datagrams->batch))
			break;
	}
	intake_emit(datagrams->intake, &datagrams->batch);
	return cost;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	struct datagrams *datagrams = poll->data;

	if (!backpressure_has_room(&datagrams->backpressure, datagrams->intake)) {
		uv_poll_stop(poll);
		return;
	}
	read_batch(datagrams);
	count_drops(datagrams);
	/* libuv stops watching a socket with an error, which the read above has cleared. */
	if (status < 0)
		datagrams_resume(datagrams);
}

void datagrams_resume(void *self)
{
	struct datagrams *datagrams = self;

	if (datagrams->poll && !uv_is_active((uv_handle_t *)datagrams->poll))
		uv_poll_start(datagrams->poll, UV_READABLE, on_readable);
}

static int watch(struct datagrams *datagrams, struct err *err)
{
	int size = (int)datagrams->read_buffer;

	if (setsockopt(datagrams->fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) != 0 &&
	    setsockopt(datagrams->fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) != 0)
		return err_errno(err, "set read_buffer");
	datagrams->poll = watch_new(datagrams->intake->loop, datagrams->fd, datagrams);
	return datagrams->poll ? 0 : err_set(err, -EIO, "cannot watch the socket");
}

int datagrams_start(void *self, struct intake *intake, struct err *err)
{
	struct datagrams *datagrams = self;

	datagrams->intake = intake;
	datagrams->fd = address_bind(&datagrams->address, SOCK_DGRAM, err);
	if (datagrams->fd < 0)
		return datagrams->fd;
	int rc = watch(datagrams, err);
	if (rc != 0) {
		close(datagrams->fd);
		return rc;
	}
	datagrams->max_size =
		MIN(datagrams->max_size, MIN(intake->max_event_size, LONGEST_DATAGRAM));
	datagrams->space = mem_resize(NULL, 1, (size_t)datagrams->max_size);
	datagrams_resume(datagrams);
	return 0;
}

void datagrams_report(void *self, cJSON *entry)
{
	struct datagrams *datagrams = self;

	if (!datagrams->poll)
		return;
	count_drops(datagrams);

	cJSON *counts = cJSON_AddObjectToObject(entry, "datagrams");
	report_count(counts, "received", datagrams->received);
	report_count(counts, "dropped", datagrams->dropped);
	report_count(counts, "truncated", datagrams->truncated);
}

static void drain(struct datagrams *datagrams)
{
	enum { MOST_COUNTED = 1000000 }; /* ends a flood */
	size_t allowed =
		backpressure_allowance_at_stop(&datagrams->backpressure, datagrams->intake);
	uint64_t unread = 0;

	for (size_t taken = 0, cost = 1;
	     cost > 0 && taken < allowed && !datagrams->intake->is_out_of_time; taken += cost)
		cost = read_batch(datagrams);
	while (unread < MOST_COUNTED && recv(datagrams->fd, datagrams->space, 1, 0) >= 0)
		unread++;
	count_drops(datagrams);
	if (datagrams->dropped + unread > 0)
		log_warn("input %s: datagrams dropped since its start: %s", datagrams->intake->id,
			 units_count(datagrams->dropped + unread).text);
}

void datagrams_stop(struct datagrams *datagrams)
{
	if (!datagrams->poll)
		return;
	drain(datagrams);
	handle_free(datagrams->poll);
	datagrams->poll = NULL;
	close(datagrams->fd);
	if (datagrams->address.is_unix)
		unlink(datagrams->address.host);
	free(datagrams->space);
	batch_free(&datagrams->batch);
}
