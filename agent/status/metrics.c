/* Every metric but those of single devices is a member of the status document, so the two cannot
 * disagree. */
#include "agent/status/metrics.h"

#include "core/base/clock.h"
#include "core/base/report.h"

#include <inttypes.h>

/* Past it, /metrics has only the sums: a page is made in one turn of the loop. */
enum { MOST_MEASURED_DEVICES = 20000 };

/* A name that ends in _total is a counter, and any other a gauge. A member that is a time gives
 * seconds since 1970, a list its length, and null no sample. */
struct metric {
	const char *name;
	const char *member;
	const char *help;
};

static const struct metric agent_metrics[] = {
	{"start_time_seconds", "started_at", "When the agent started."},
	{"disk_written_bytes_total", "disk_written_bytes", "Bytes that the agent wrote to disk."},
	{"longest_turn_seconds", "longest_turn_seconds",
	 "The longest that the agent was too busy to attend to anything else."},
	{"log_lines_dropped_total", "log_lines_dropped",
	 "Lines of the agent's own log that standard error did not take in time."},
	{"reload_error_timestamp_seconds", "reload_error_at",
	 "When the latest reload was refused; absent once one succeeds."},
	{0},
};

static const struct metric spool_metrics[] = {
	{"spool_used_bytes", "used_bytes", "Disk space that the spool takes."},
	{"spool_max_bytes", "max_bytes", "The spool's quota."},
	{"spool_full", "full", "1 while intake waits for room."},
	{"spool_full_timestamp_seconds", "full_at",
	 "When retained events are expected to fill the quota."},
	{"spool_segments", "segments", "Segment files."},
	{"spool_dead_letter_bytes", "dead_letter_bytes", "Space that dead letters take."},
	{"spool_gaps_total", "gap_count", "Gaps that were recorded."},
	{"spool_unconfirmed_leap_seconds", "unconfirmed_leap_seconds",
	 "Time across stops that counts toward expiry only once the clock is confirmed."},
	{"spool_holds", "holds", "Holds in force."},
	{0},
};

static const struct metric class_metrics[] = {
	{"class_priority", "priority", "A class with a lower number is sent sooner."},
	{"class_used_bytes", "used_bytes", "Disk space that the class takes."},
	{"class_max_bytes", "max_bytes", "The most that the class may take."},
	{"class_reserve_bytes", "reserve_bytes", "Space that no lower class may take."},
	{"class_full", "full", "1 while the inputs that feed the class wait for room."},
	{0},
};

static const struct metric output_class_metrics[] = {
	{"output_class_delivered_events_total", "delivered",
	 "Events of one class that the destination accepted."},
	{"output_class_waiting_events", "waiting",
	 "Events of one class that are not delivered yet."},
	{"output_class_dead_events_total", "dead", "Events of one class that became dead letters."},
	{"output_class_gap_events_total", "gap",
	 "Events of one class that the output lost to a recorded gap."},
	{"output_class_oldest_waiting_timestamp_seconds", "oldest_waiting_at",
	 "When the oldest waiting event of one class was stored."},
	{0},
};

static const struct metric input_metrics[] = {
	{"input_read_events_total", "read", "Events read: filtered + stored."},
	{"input_filtered_events_total", "filtered",
	 "Events dropped by a rule or for want of a route."},
	{"input_stored_events_total", "stored", "Events handed to the spool."},
	{"input_unmatched_events_total", "unmatched", "Events that no route took."},
	{"input_failed_events_total", "failed", "Events on which a processor failed."},
	{"input_known_devices", "known_devices", "Devices that have sent to the input."},
	{"input_silent_devices", "silent_devices", "Devices not heard from within expect_every."},
	{"input_devices_with_gaps", "devices_with_gaps", "Devices that have lost events."},
	{"input_shared_names", "shared_names", "Names that two senders have used at once."},
	{0},
};

/* In the order of add_device's values. */
static const struct metric device_metrics[] = {
	{"device_last_seen_timestamp_seconds", NULL, "When the device was last heard from."},
	{"device_events_total", NULL, "The device's events that were taken in, without repeats."},
	{"device_silent", NULL, "1 if the device was not heard from within expect_every."},
	{"device_waiting_events", NULL, "Events that the device last said it had yet to send."},
	{"device_gaps", NULL, "Places at which the device has lost events."},
};

static const struct metric output_metrics[] = {
	{"output_configured", "configured", "0 for an output that only the spool remembers."},
	{"output_required", "required",
	 "1 if intake waits for this output when the spool is full."},
	{"output_owed_events_total", "owed",
	 "Events routed here: delivered + waiting + dead + gap."},
	{"output_delivered_events_total", "delivered", "Events that the destination accepted."},
	{"output_waiting_events", "waiting", "Events in the spool that are not delivered yet."},
	{"output_dead_events_total", "dead", "Events that became dead letters."},
	{"output_gap_events_total", "gap", "Events that the output lost to a recorded gap."},
	{"output_dead_letters", "dead_letters", "Dead letters that are stored now."},
	{"output_replays", "replays", "Replays that are not finished."},
	{"output_oldest_waiting_timestamp_seconds", "oldest_waiting_at",
	 "When the oldest waiting event was stored."},
	{"output_last_delivery_timestamp_seconds", "last_delivery_at",
	 "When the destination last accepted events."},
	{"output_failing_since_timestamp_seconds", "failing_since",
	 "When the present fault began."},
	{"output_paused", "paused", "1 while every class of the output is paused."},
	{"output_retries_total", "retries", "Attempts that had to be repeated."},
	{"output_sent_bytes_total", "sent_bytes", "Bytes put on the wire, retries included."},
	{0},
};

static const struct metric budget_metrics[] = {
	{"output_budget_max_bytes", "max_bytes", "Bytes that the output may send in each period."},
	{"output_budget_used_bytes", "used_bytes", "Bytes of the budget used in this period."},
	{0},
};

static const struct metric uplink_metrics[] = {
	{"uplink_bandwidth_bytes_per_second", "bytes_per_second",
	 "The most that its outputs send."},
	{0},
};

static const struct metric uplink_budget_metrics[] = {
	{"uplink_budget_max_bytes", "max_bytes", "Bytes that its outputs may move in each period."},
	{"uplink_budget_used_bytes", "used_bytes", "Bytes of the budget used in this period."},
	{"uplink_budget_renewal_timestamp_seconds", "renews_at", "When this period ends."},
	{0},
};

/* Where in the document a table of metrics applies. */
static const struct section {
	const char *member;
	const char *label; /* if set, the member is a list, and this label holds each id */
	const char *part;  /* if set, the figures are in this member of each item, or in each
 item of "classes", with the label `class` */
	const struct metric *metrics;
} sections[] = {
	{"agent", NULL, NULL, agent_metrics},
	{"spool", NULL, NULL, spool_metrics},
	{"spool", NULL, "classes", class_metrics},
	{"inputs", "input", NULL, input_metrics},
	{"outputs", "output", NULL, output_metrics},
	{"outputs", "output", "classes", output_class_metrics},
	{"outputs", "output", "budget", budget_metrics},
	{"uplinks", "uplink", NULL, uplink_metrics},
	{"uplinks", "uplink", "budget", uplink_budget_metrics},
};

static void add_heading(struct buf *out, const struct metric *metric)
{
	bool is_counter = str_ends_with(str_from(metric->name), STR("_total"));

	buf_printf(out, "# HELP holdfast_%s %s\n# TYPE holdfast_%s %s\n", metric->name,
		   metric->help, metric->name, is_counter ? "counter" : "gauge");
}

/* Follows the metric's name or another label. */
static void add_label(struct buf *out, const char *label, const char *text)
{
	bool is_first = !str_ends_with(buf_str(out), STR("}"));

	out->len -= !is_first;
	buf_printf(out, "%c%s=\"", is_first ? '{' : ',', label);
	for (; text && *text; text++) {
		if (strchr("\\\"\n", *text))
			buf_add_char(out, '\\');
		buf_add_str(out, *text == '\n' ? STR("n") : str_of(text, 1));
	}
	buf_add_str(out, STR("\"}"));
}

static bool read_figure(const cJSON *object, const char *name, double *figure)
{
	const cJSON *member = report_get(object, name);

	if (cJSON_IsNumber(member))
		*figure = member->valuedouble;
	else if (cJSON_IsBool(member))
		*figure = cJSON_IsTrue(member);
	else if (cJSON_IsArray(member))
		*figure = cJSON_GetArraySize(member);
	else if (cJSON_IsString(member))
		*figure = (double)report_get_time(object, name) / 1e9;
	else
		return false;
	return true;
}

static void add_sample(struct buf *out, const struct section *section, const struct metric *metric,
		       const cJSON *item, const cJSON *figures, const char *class_name)
{
	double figure;

	if (!read_figure(figures, metric->member, &figure))
		return;
	buf_printf(out, "holdfast_%s", metric->name);
	if (section->label)
		add_label(out, section->label, report_get_text(item, "id"));
	if (class_name)
		add_label(out, "class", class_name);
	buf_printf(out, " %.16g\n", figure);
}

static void add_item(struct buf *out, const struct section *section, const struct metric *metric,
		     const cJSON *item)
{
	const cJSON *part = section->part ? report_get(item, section->part) : item;

	if (cJSON_IsArray(part))
		REPORT_EACH (class, item, section->part)
			add_sample(out, section, metric, item, class,
				   report_get_text(class, "name"));
	else
		add_sample(out, section, metric, item, part, NULL);
}

static void add_section(struct buf *out, const struct section *section, const cJSON *status)
{
	for (const struct metric *metric = section->metrics; metric->name; metric++) {
		add_heading(out, metric);
		if (!section->label) {
			add_item(out, section, metric, report_get(status, section->member));
			continue;
		}
		REPORT_EACH (item, status, section->member)
			add_item(out, section, metric, item);
	}
}

void metrics_add(struct buf *out, const cJSON *status)
{
	add_heading(out, &(struct metric){.name = "build_info", .help = "Always 1."});
	buf_add_str(out, STR("holdfast_build_info"));
	add_label(out, "version", report_get_text(report_get(status, "agent"), "version"));
	buf_add_str(out, STR(" 1\n"));
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		add_section(out, &sections[i], status);
}

/* The samples of one metric must stand together. */
struct device_samples {
	struct buf labels;
	struct buf of_metric[ARRAY_SIZE(device_metrics)];
};

static void add_device(void *context, const char *input_id, const struct device_figures *device)
{
	enum { KNOWN_WITHOUT_REPORT = 2 };
	struct device_samples *samples = context;
	const uint64_t values[ARRAY_SIZE(device_metrics)] = {
		(uint64_t)MAX(device->last_seen_ns / NS_PER_SECOND, 0), device->events,
		device->is_silent, device->waiting, device->gaps};

	samples->labels.len = 0;
	add_label(&samples->labels, "input", input_id);
	add_label(&samples->labels, "device", device->id);
	for (size_t i = 0; i < (device->has_reported ? ARRAY_SIZE(values) : KNOWN_WITHOUT_REPORT);
	     i++)
		buf_printf(&samples->of_metric[i], "holdfast_%s%s %" PRIu64 "\n",
			   device_metrics[i].name, buf_cstr(&samples->labels), values[i]);
}

void metrics_add_devices(struct buf *out, const cJSON *status, struct control_ops *ops)
{
	struct device_samples samples = {0};
	uint64_t known = 0;

	REPORT_EACH (input, status, "inputs")
		known += report_get_count(input, "known_devices");
	if (known <= MOST_MEASURED_DEVICES)
		ops->each_device(ops, add_device, &samples);
	for (size_t i = 0; i < ARRAY_SIZE(device_metrics); i++) {
		add_heading(out, &device_metrics[i]);
		buf_add_str(out, buf_str(&samples.of_metric[i]));
		buf_free(&samples.of_metric[i]);
	}
	buf_free(&samples.labels);
}
