/* The hello, and what follows from the welcome: which events need not be sent, and whether the
 * receiver has lost some that it acknowledged. */
#include "outputs/holdfast/session.h"

#include "core/base/log.h"
#include "core/base/random.h"

#include <inttypes.h>
#include <xxhash.h>

enum { BACKLOG_EVENTS = 500 }; /* from which a long history is worth the receiver's memory */

/* The same in all of an agent's connections. */
static const uint8_t *run_id(void)
{
	static _Thread_local uint8_t id[RELAY_ID_SIZE];
	static _Thread_local bool is_drawn;

	if (!is_drawn)
		random_fill(id, sizeof(id));
	is_drawn = true;
	return id;
}

struct class_session *session_class(struct session *session, struct str name)
{
	ARRAY_EACH (cls, &session->classes)
		if (str_equal(str_from(cls->name), name))
			return cls;

	struct class_session *added = array_add(&session->classes);
	added->name = memcpy(mem_alloc(name.len + 1), name.ptr, name.len);
	return added;
}

/* A certificate that cannot be read says nothing, and the connection will tell why. */
static void note_names(struct transport_context *context, struct tls_source *tls)
{
	struct buf certified = {0};
	struct err ignored;

	if (tls_add_own_name(&certified, tls, &ignored) == 0)
		sent_state_set_names(context, (struct sender_names){str_from(context->name),
								    buf_str(&certified)});
	buf_free(&certified);
}

void greeting_begin(const void *config, struct transport_context *context)
{
	struct tls_source tls = {.config = &((const struct holdfast *)config)->socket.tls};

	note_names(context, &tls);
	tls_source_free(&tls);
}

static void ask(struct relay_hello *hello, struct relay_question question)
{
	if (hello->question_count < RELAY_MOST_QUESTIONS)
		hello->questions[hello->question_count++] = question;
}

static void ask_about_class(struct relay_hello *hello, const struct sent_state *state,
			    const struct class_progress *cls)
{
	ask(hello, (struct relay_question){STR(""), cls->told.name, cls->told.cursor, 0});
	ARRAY_EACH (item, &state->inheritances) {
		uint64_t first = MIN(cls->told.cursor, item->end - 1);

		if (cls->first_seq < item->end && str_equal(item->class_name, cls->told.name) &&
		    relay_is_name(item->names.configured))
			ask(hello, (struct relay_question){item->names.configured, cls->told.name,
							   first, item->end - first});
	}
}

/* It asks about the last event that each receiver acknowledged, and about all that is to come. */
void greeting_send(struct socket_transport *transport)
{
	struct transport_context *context = transport->context;
	struct session *session = transport->state;
	const struct peer *peer = transport->lasting;
	struct relay_hello hello = {.lowest_version = RELAY_VERSION,
				    .highest_version = RELAY_VERSION,
				    .name = str_from(context->name),
				    .output = str_from(context->output_id)};
	struct progress_report progress;
	struct buf out = {0};

	note_names(context, transport->tls);
	sent_state_load(&session->state, context);
	memcpy(hello.run, run_id(), RELAY_ID_SIZE);
	/* A copy of this machine has the same, and the receiver is to learn that there are two. */
	for (size_t i = 0; session->state.aliases.count && i < RELAY_ID_SIZE; i++)
		hello.run[i] ^= array_last(&session->state.aliases)->sent_as[i];
	progress_read(&progress, context);
	/* At the start, a backlog may have yet to be read. */
	hello.history = progress.waiting >= BACKLOG_EVENTS || !peer->told.receiver
				? RELAY_LONG_HISTORY
				: RELAY_SHORT_HISTORY;
	session->history.limit = (size_t)hello.history;
	ARRAY_EACH (item, &session->state.acknowledged)
		ask(&hello, (struct relay_question){STR(""), item->class_name, item->end - 1, 1});
	ARRAY_EACH (cls, &progress.classes)
		if (cls->end_seq > 1)
			ask_about_class(&hello, &session->state, cls);
	buf_add_str(&out, STR(RELAY_MAGIC));
	relay_add_hello(&out, &hello);
	socket_transport_write(transport, buf_str(&out));
	buf_free(&out);
	progress_free(&progress);
}

/* Its latest range says where its backup ends, unless that is another spool's of this name. */
static uint64_t first_lost(const struct relay_ranges *stored, const struct acknowledged *had)
{
	uint64_t end = stored->count ? array_last(stored)->end : 0;

	return end < had->end ? MAX(end, had->first) : had->first;
}

static bool has_rewound(const struct peer *peer, uint64_t rewind)
{
	for (size_t i = 0; i < MIN(peer->rewind_count, ARRAY_SIZE(peer->rewinds)); i++)
		if (peer->rewinds[i] == rewind)
			return true;
	return false;
}

/* Fails while the cursor has yet to move back, so that no later event overtakes the lost ones. It
 * moves back only once, since it may pass numbers that are not for this output before anything is
 * sent. */
static int make_up_for_restore(struct socket_transport *transport, const struct acknowledged *had,
			       const struct class_progress *now, struct err *err)
{
	struct transport_context *context = transport->context;
	struct session *session = transport->state;
	const struct class_session *cls = session_class(session, had->class_name);
	uint64_t lost = first_lost(&cls->stored, had);
	uint64_t kept = MAX(lost, now->first_seq);
	struct peer *peer = transport->lasting;
	uint64_t rewind =
		XXH3_64bits_withSeed(cls->name, strlen(cls->name), had->receiver + had->end);

	if (kept < had->end && kept < now->told.cursor && !has_rewound(peer, rewind)) {
		int rc = context->spool->rewind(context, cls->name, kept, err);

		if (rc == 0)
			peer->rewinds[peer->rewind_count++ % ARRAY_SIZE(peer->rewinds)] = rewind;
		return rc != 0 ? err_prefix(err, rc, "the receiver has lost events")
			       : err_set(err, -ESTALE,
					 "the receiver has lost events that it acknowledged, as by "
					 "a restored backup; class %s starts again at %" PRIu64,
					 cls->name, kept);
	}
	if (lost < kept) {
		struct relay_gap *gap = array_add(&session->losses);

		*gap = (struct relay_gap){STR(""), had->class_name, lost, MIN(kept, had->end)};
		log_error("output %s: the receiver has lost the events that it acknowledged from "
			  "%" PRIu64 " to %" PRIu64 " of class %s, and this spool no longer has "
			  "them; `spool.retain` keeps events for such a case",
			  context->output_id, gap->first, gap->end - 1, cls->name);
	}
	return 0;
}

static int check_for_restore(struct socket_transport *transport, struct err *err)
{
	struct session *session = transport->state;
	struct progress_report progress = {0};
	int rc = 0;

	ARRAY_EACH (had, &session->state.acknowledged) {
		if (rc != 0 || had->receiver != session->receiver ||
		    relay_ranges_hold(&session_class(session, had->class_name)->stored, had->writer,
				      had->end - 1, true, &(uint64_t){0}))
			continue;
		if (!progress.status)
			progress_read(&progress, transport->context);

		const struct class_progress *now = progress_find(&progress, had->class_name);
		if (now)
			rc = make_up_for_restore(transport, had, now, err);
	}
	progress_free(&progress);
	return rc;
}

static int check_for_copies(struct socket_transport *transport, struct str ranges, struct err *err)
{
	int rc = 0;

	for (struct byte_reader in = {.rest = ranges};
	     rc == 0 && in.rest.len > 0 && transport->context->spool;) {
		struct class_session *cls = session_class(transport->state, bytes_sized(&in));
		const struct relay_range range = relay_take_range(&in);

		rc = copies_check(transport, cls, &range, err);
	}
	return rc;
}

int greeting_receive(struct socket_transport *transport, struct str body, struct err *err)
{
	const struct holdfast *config = transport->config;
	struct session *session = transport->state;
	struct relay_welcome welcome;
	int rc = relay_read_welcome(&welcome, body, err);

	if (rc != 0)
		return rc;
	session->is_welcome = true;
	session->receiver = XXH3_64bits_withSeed(
		welcome.device.ptr, welcome.device.len,
		bytes_le(&(struct byte_reader){.rest = str_of(welcome.receiver, RELAY_ID_SIZE)},
			 RELAY_ID_SIZE));
	buf_add_str(&session->device, welcome.device);
	session->is_proven = welcome.is_proven;
	session->history.limit = (size_t)MIN(session->history.limit, welcome.history);
	session->piece_limit = (size_t)MIN(welcome.piece_limit, SIZE_MAX);
	session->life_every_ms = config->life_every_ms;
	if (welcome.life_every_ms)
		session->life_every_ms = MIN(session->life_every_ms, welcome.life_every_ms);
	for (struct byte_reader in = {.rest = welcome.ranges}; in.rest.len > 0;) {
		struct class_session *cls = session_class(session, bytes_sized(&in));

		*array_add(&cls->stored) = relay_take_range(&in);
	}
	fetches_note_receiver(transport);
	rc = check_for_copies(transport, welcome.ranges, err);
	if (rc == 0)
		rc = check_for_copies(transport, welcome.other_ranges, err);
	if (rc == 0)
		rc = check_for_restore(transport, err);
	if (rc == 0 && welcome.is_relay && transport->context->spool)
		life_start_relaying(transport);
	if (rc == 0)
		socket_transport_ready(transport);
	return rc;
}
