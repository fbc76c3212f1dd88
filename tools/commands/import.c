/* Makes pieces of an archive's events, as their sender would have. The agent's ranges then drop
 * what it has, so an import that fails at any point can be run again. */
#include "core/base/map.h"
#include "core/wire/relay_piece.h"
#include "tools/cli/archive_sender.h"
#include "tools/cli/import_target.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/spool_check.h"

#include <inttypes.h>
#include <xxhash.h>

/* Ranges without holes count for any later import or connection too, so the first stay exact. */
enum { MOST_EXACT_RANGES = 100 };

/* Each start of the sender takes a range. The agent keeps RELAY_MOST_RANGES for each part. */
enum { RANGES_PER_PART = 200, MOST_PARTS = 16 };

/* What the agent has been given of one class of one output of one sender. */
struct stream_ranges {
	unsigned part;
	struct relay_ranges ranges;	/* of that part */
	uint8_t writer[WRITER_ID_SIZE]; /* the latest */
	uint64_t uncompared; /* its repeats, which a later one of its events may yet prove */
};

struct flags {
	struct config_choice config;
	struct selection_words select;
	struct proof_choice proof;
	const char *input;
	const char *device;
	bool relay;
	uint64_t timeout_ms;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, config, config_flags),
	SETTING("public-key", as_list, struct flags, proof.public_keys, NULL,
		"Take only what the key in this file has signed. Repeat it for more keys."),
	SETTING("input", as_text, struct flags, input, NULL,
		"The input of type holdfast that takes the events, if there are several."),
	SETTING("device", as_text, struct flags, device, NULL,
		"The sender's name, in place of the one that the archive gives."),
	SETTING("relay", as_bool, struct flags, relay, NULL,
		"Let the sender speak for other devices, as if it were among the input's "
		"`relays`."),
	SETTING("class", as_text, struct flags, select.class_name, NULL, "Take only this class."),
	SETTING("since", as_text, struct flags, select.since, NULL,
		"Take events from this time on."),
	SETTING("until", as_text, struct flags, select.until, NULL,
		"Take events before this time."),
	SETTING("timeout", as_duration, struct flags, timeout_ms, "1m",
		"Give up once the spool has had no room for this long, with exit status 75.",
		.min = 1),
	SETTINGS_END,
};

struct job {
	const struct flags *given;
	const char *place;
	struct arena *arena;
	struct matcher *matcher;
	struct matcher *relayed; /* with --class: the same selection in `default`; or NULL */
	bool is_at_relayed;
	struct archive_origin origin;
	struct import_target target;
	struct progress progress;
	struct err err;

	uint64_t export_id; /* the same only for the same events of the same export */
	uint64_t last_given_seq;
	struct map streams; /* by sender, output and class */
	bool has_too_many_ranges;
	struct batch batch;
	struct columns columns;
	struct relay_plain piece;

	const char *device; /* the first sender */
	bool has_other_devices;
	uint64_t events; /* that were new */
	uint64_t repeats;
	uint64_t uncompared; /* of those, known by their ids alone */
	uint64_t too_large;
};

static int record(struct job *job, const char *state, struct err *err)
{
	cJSON *details = cJSON_CreateObject();

	report_text(details, "state", state);
	report_text(details, "archive", job->place);
	cJSON_AddBoolToObject(details, "signer_checked", job->given->proof.public_keys.count > 0);
	cJSON_AddItemToObject(details, "selection", selection_to_json(&job->matcher->selection));
	if (job->device) {
		report_text(details, "device", job->has_other_devices ? NULL : job->device);
		report_count(details, "events", job->events);
		report_count(details, "repeats", job->repeats);
	}
	return import_target_record(&job->target, details, err);
}

static uint64_t hash_document(const cJSON *json, uint64_t seed)
{
	char *text = cJSON_PrintUnformatted(json);
	uint64_t hash = text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;

	free(text);
	return hash;
}

static int begin(struct job *job)
{
	cJSON *selection = document_keep(job->arena, selection_to_json(&job->matcher->selection));
	int rc = import_target_open(&job->target, &job->err);

	job->export_id = hash_document(selection, hash_document(job->origin.manifest, 0));
	return rc != 0 ? rc : record(job, "begun", &job->err);
}

/* Numbers */

/* An export of the first release shows no id of ours for an event that had a sender's. */
static void give_id(struct job *job, struct event *event)
{
	struct origin *origin = origin_derive(&job->batch.arena, event->origin);
	uint8_t *writer = arena_alloc(&job->batch.arena, WRITER_ID_SIZE);
	uint64_t bits = job->export_id;

	for (size_t i = 0; i < WRITER_ID_SIZE; i++, bits >>= 8)
		writer[i] = (uint8_t)bits;
	origin->writer = writer;
	event->origin = origin;
	event->seq = ++job->last_given_seq;
}

/* An export such as one by --grep would have more ranges than the agent remembers. So it counts as
 * an output of its own, which the numbers between its events were not routed to. */
static void bridge(const struct job *job, const struct relay_ranges *ranges, struct event *event)
{
	if (ranges->count < MOST_EXACT_RANGES || job->origin.output ||
	    report_get_count(job->origin.manifest, "format") < 2)
		return;

	const struct relay_range *last = array_last(ranges);
	if (memcmp(last->writer, event->origin->writer, WRITER_ID_SIZE) == 0 &&
	    last->end < event->seq)
		event->skipped = (uint32_t)MIN(event->seq - last->end, UINT32_MAX);
}

static struct stream_ranges *reach_stream(struct job *job, const char *name)
{
	struct stream_ranges *stream = map_get(&job->streams, str_from(name));

	if (!stream) {
		stream = mem_alloc(sizeof(*stream));
		map_put(&job->streams, str_from(name), stream);
	}
	if (stream->ranges.count == RANGES_PER_PART) {
		stream->ranges.count = 0;
		stream->part = (stream->part + 1) % MOST_PARTS;
		job->has_too_many_ranges = job->has_too_many_ranges || stream->part == 0;
	}
	return stream;
}

/* Returns how many of the events fit into the part. */
static size_t add_to_part(struct job *job, struct relay_ranges *ranges, struct event *events,
			  size_t count)
{
	struct event *event = events;

	for (; event < events + count && ranges->count < RANGES_PER_PART; event++) {
		bridge(job, ranges, event);

		struct relay_range range = {.first = event->seq - event->skipped,
					    .end = event->seq + 1};
		memcpy(range.writer, event->origin->writer, WRITER_ID_SIZE);
		relay_ranges_add(ranges, range);
	}
	return (size_t)(event - events);
}

static void free_stream(void *released)
{
	struct stream_ranges *stream = released;

	free(stream->ranges.items);
	free(stream);
}

/* Pieces */

static void note_result(struct job *job, struct stream_ranges *stream, const cJSON *result)
{
	const char *device = report_get_text(result, "device");

	if (report_get_flag(result, "has_compared")) {
		job->uncompared -= stream->uncompared;
		stream->uncompared = 0;
	}
	stream->uncompared += report_get_count(result, "uncompared");
	job->uncompared += report_get_count(result, "uncompared");
	job->repeats += report_get_count(result, "repeats");
	job->events += report_get_count(result, "taken") - report_get_count(result, "repeats");
	if (!job->device)
		job->device = arena_printf(job->arena, "%s", device);
	job->has_other_devices = job->has_other_devices || strcmp(job->device, device) != 0;
}

static int send_events(struct job *job, struct stream_ranges *stream, cJSON *request,
		       const struct event *events, size_t count)
{
	struct relay_piece piece = {.device = STR(""),
				    .class_name = str_from(events->origin->class_name)};
	int rc = 0;

	if (memcmp(stream->writer, events->origin->writer, WRITER_ID_SIZE) != 0)
		stream->uncompared = 0;
	memcpy(stream->writer, events->origin->writer, WRITER_ID_SIZE);
	memcpy(piece.writer, events->origin->writer, WRITER_ID_SIZE);
	for (size_t done = 0; rc == 0 && done < count;) {
		cJSON *result;

		relay_write_piece(&job->piece, &job->columns, &piece, &events[done], count - done,
				  job->target.piece_limit);
		if (job->piece.bytes.len > job->target.piece_limit) {
			job->too_large++;
			done++;
			continue;
		}
		rc = import_target_offer(&job->target, request, buf_str(&job->piece.bytes), &result,
					 &job->err);
		if (rc == 0) {
			note_result(job, stream, result);
			done += (size_t)report_get_count(result, "taken");
		}
		cJSON_Delete(result);
	}
	return rc;
}

static struct archive_sender sender_of(const struct job *job, const struct event *event)
{
	return job->given->device ? (struct archive_sender){job->given->device, NULL}
				  : archive_sender_of(&job->origin, event);
}

/* The events have one class, writer and sender. */
static int import_run(struct job *job, struct event *events, size_t count)
{
	struct arena *arena = &job->batch.arena;
	struct archive_sender sender = sender_of(job, events);
	const char *output = job->origin.output;

	if (!sender.name)
		return err_set(&job->err, -EINVAL, "it does not name its sender; give --device");
	if (!output)
		output = arena_printf(arena, "export %016" PRIx64, job->export_id);

	const char *name =
		arena_printf(arena, "%s\n%s\n%s", sender.name, output, events->origin->class_name);
	int rc = 0;
	for (size_t done = 0, fit; rc == 0 && done < count; done += fit) {
		struct stream_ranges *stream = reach_stream(job, name);
		cJSON *request = document_keep(arena, cJSON_CreateObject());

		report_text(request, "name", sender.name);
		report_text(request, "certified_name", sender.certified_name);
		report_text(request, "output", output);
		cJSON_AddBoolToObject(request, "is_relay", job->given->relay);
		report_count(request, "part", stream->part);
		fit = add_to_part(job, &stream->ranges, &events[done], count - done);
		rc = send_events(job, stream, request, &events[done], fit);
	}
	return rc;
}

static bool is_same_run(const struct job *job, const struct event *a, const struct event *b)
{
	return memcmp(a->origin->writer, b->origin->writer, WRITER_ID_SIZE) == 0 &&
	       sender_of(job, a).name == sender_of(job, b).name;
}

static bool is_wanted(const struct job *job, const struct event *event)
{
	const struct event_source *source = event->origin->source;

	return !job->is_at_relayed ||
	       (source && str_equal(source->class_name, str_from(job->given->select.class_name)));
}

static int import_page(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	struct job *job = context;
	struct batch *batch = &job->batch;

	progress_show(&job->progress, done, total, "importing");
	batch_clear(batch);
	for (size_t i = 0; i < page->batch.count; i++) {
		if (is_wanted(job, &page->batch.events[i]))
			*batch_add(batch, NULL, 0, STR_NONE) = page->batch.events[i];
	}

	int rc = job->target.run || batch->count == 0 ? 0 : begin(job);
	for (size_t i = 0; i < batch->count; i++)
		if (!batch->events[i].origin->writer)
			give_id(job, &batch->events[i]);
	for (size_t first = 0, end; rc == 0 && first < batch->count; first = end) {
		for (end = first + 1; end < batch->count &&
				      is_same_run(job, &batch->events[first], &batch->events[end]);)
			end++;
		rc = import_run(job, &batch->events[first], end - first);
	}
	return rc;
}

/* The outcome */

static void note_left_out(void *context, const char *key, const char *finding)
{
	struct job *job = context;

	progress_clear(&job->progress);
	log_warn("%s: %s", key, finding);
}

static void summarize(const struct job *job)
{
	const char *sender = job->has_other_devices ? "several senders" : job->device;

	line_print(sender ? arena_printf(job->arena, "Imported %s from %s; %s had arrived before.",
					 counted(job->events, "event").text, sender,
					 units_count(job->repeats).text)
			  : "Imported no events.");
	if (job->has_too_many_ranges)
		log_error("only the last %d runs of a sender's numbers are remembered, and the "
			  "archive has more, so repeats may go unnoticed: do not import it again, "
			  "and move the device's cursor past it",
			  RANGES_PER_PART * MOST_PARTS);
}

/* What was taken before a failure is committed and recorded too. */
static int finish(struct job *job, int rc)
{
	struct err later;
	struct err *err = rc == 0 ? &job->err : &later;
	int saved = import_target_commit(&job->target, err);

	if (saved == 0)
		saved = record(job, rc == 0 && !job->too_large ? "done" : "incomplete", err);
	if (saved == 0)
		summarize(job);
	return rc != 0 ? rc : saved;
}

/* A receiver keeps a class that it does not define in `default`, so that is searched as well. */
static int scan_classes(struct job *job, const struct verification *keys)
{
	struct archive_scan scan = {.matcher = job->matcher,
				    .signers = {keys->keys, keys->key_count},
				    .origin = &job->origin,
				    .context = job,
				    .events = import_page,
				    .left_out = note_left_out};
	int rc = archive_scan(job->place, &scan, &job->err);

	if (!job->relayed || (rc != 0 && rc != -ENOENT))
		return rc;
	scan.matcher = job->relayed;
	job->is_at_relayed = true;

	const struct err absence = job->err;
	int later = archive_scan(job->place, &scan, &job->err);
	if (later != 0 || job->target.run)
		return later;
	job->err = absence;
	return rc;
}

static enum exit_status select_events(struct job *job)
{
	struct selection_words words = job->given->select;
	enum exit_status status = inspect_select(&words, job->arena, &job->matcher);

	if (status != EXIT_DONE || !words.class_name ||
	    STR_IS_ONE_OF(str_from(words.class_name), DEFAULT_CLASS_NAME, "holdfast"))
		return status;
	words.class_name = DEFAULT_CLASS_NAME;
	return inspect_select(&words, job->arena, &job->relayed);
}

static enum exit_status import(struct job *job, const struct verification *keys)
{
	int rc = scan_classes(job, keys);

	progress_clear(&job->progress);
	if (job->target.run)
		rc = finish(job, rc);
	else if (rc == 0)
		summarize(job);
	if (job->too_large)
		log_error("%s left out, as larger than %s; raise spool.max_size or the input's "
			  "max_message_size, and import again",
			  counted(job->too_large, "event").text,
			  units_size(job->target.piece_limit).text);
	if (rc == 0 && job->uncompared)
		log_error(
			"%s left out for ids that had arrived, and could not be compared. They are "
			"repeats, unless the archive is from a copy of a running machine: then "
			"give --device with a name of its own",
			counted(job->uncompared, "event").text);
	if (rc == 0)
		return job->too_large || job->uncompared || job->has_too_many_ranges ? EXIT_FAILED
										     : EXIT_DONE;
	if (job->device && rc != -EBADMSG && rc != -ENODATA && rc != -EEXIST)
		err_set(&job->err, rc, "%s. Importing again takes only what is missing",
			job->err.text);
	return command_fail(rc == -ENOSPC ? EXIT_WAITING : EXIT_FAILED, &job->err);
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct job job = {.given = given, .arena = invocation->arena};
	struct verification keys = {0};
	struct spool_config spool;

	if (invocation->operands.count == 0)
		return usage_error("name an archive: a file from `export`, or s3://BUCKET/PREFIX");
	if (given->device && !relay_is_name(str_from(given->device)))
		return usage_error(
			"--device takes 1 to %d bytes of UTF-8 without control characters",
			RELAY_LONGEST_NAME);
	if (command_choose_spool(&(struct spool_choice){.config = given->config.path}, job.arena,
				 &spool, &job.err) != 0 ||
	    proof_load_keys(&keys, &given->proof, NULL, job.arena, &job.err) != 0)
		return command_fail(EXIT_USAGE, &job.err);
	job.place = invocation->operands.items[0];
	job.target = (struct import_target){.config_path = given->config.path,
					    .spool_path = spool.path,
					    .input_id = given->input,
					    .patience_ms = given->timeout_ms};

	enum exit_status status = select_events(&job);
	if (status == EXIT_DONE)
		status = import(&job, &keys);
	if (!import_target_close(&job.target) && status == EXIT_DONE)
		status = EXIT_FAILED;
	map_free(&job.streams, free_stream);
	batch_free(&job.batch);
	columns_free(&job.columns);
	relay_plain_free(&job.piece);
	return status;
}

const struct command import_command = {
	.name = "import",
	.usage = "FILE|URL [-c FILE] [--public-key FILE] [--device NAME] [--relay]",
	.summary = "Store the events of an export or a bucket, as if their sender had connected.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
