#include "inputs/journald_entry.h"

#include "core/base/utf8.h"

#include <ctype.h>

/* Beside the message, an entry keeps this much, and no more than half of what an event may hold.
 * Core dumps are what exceeds it. */
#define MOST_FIELD_BYTES (256 * KIB)

struct translation {
	const char *name;
	const char *parts[5];
	bool is_number;
};

static const struct translation translations[] = {
	{"CODE_FILE", {"journald", "code", "file"}, false},
	{"CODE_FUNC", {"journald", "code", "func"}, false},
	{"CODE_LINE", {"journald", "code", "line"}, true},
	{"CONTAINER_ID", {"container", "id_truncated"}, false},
	{"CONTAINER_ID_FULL", {"container", "id"}, false},
	{"CONTAINER_NAME", {"container", "name"}, false},
	{"CONTAINER_TAG", {"container", "log", "tag"}, false},
	{"COREDUMP_UNIT", {"journald", "coredump", "unit"}, false},
	{"COREDUMP_USER_UNIT", {"journald", "coredump", "user_unit"}, false},
	{"IMAGE_NAME", {"container", "image", "name"}, false},
	{"MESSAGE_ID", {"message_id"}, false},
	{"PRIORITY", {"log", "syslog", "priority"}, true},
	{"SYSLOG_FACILITY", {"log", "syslog", "facility", "code"}, true},
	{"SYSLOG_IDENTIFIER", {"log", "syslog", "appname"}, false},
	{"SYSLOG_PID", {"log", "syslog", "procid"}, false},
	{"UNIT", {"journald", "unit"}, false},
	{"_AUDIT_LOGINUID", {"journald", "audit", "login_uid"}, true},
	{"_AUDIT_SESSION", {"journald", "audit", "session"}, false},
	{"_BOOT_ID", {"journald", "host", "boot_id"}, false},
	{"_CAP_EFFECTIVE", {"journald", "process", "capabilities"}, false},
	{"_CMDLINE", {"process", "command_line"}, false},
	{"_COMM", {"process", "name"}, false},
	{"_EXE", {"process", "executable"}, false},
	{"_GID", {"user", "group", "id"}, false},
	{"_HOSTNAME", {"host", "hostname"}, false},
	{"_KERNEL_DEVICE", {"journald", "kernel", "device"}, false},
	{"_KERNEL_SUBSYSTEM", {"journald", "kernel", "subsystem"}, false},
	{"_MACHINE_ID", {"host", "id"}, false},
	{"_PID", {"process", "pid"}, true},
	{"_SYSTEMD_CGROUP", {"systemd", "cgroup"}, false},
	{"_SYSTEMD_INVOCATION_ID", {"systemd", "invocation_id"}, false},
	{"_SYSTEMD_OWNER_UID", {"systemd", "owner_uid"}, false},
	{"_SYSTEMD_SESSION", {"systemd", "session"}, false},
	{"_SYSTEMD_SLICE", {"systemd", "slice"}, false},
	{"_SYSTEMD_UNIT", {"systemd", "unit"}, false},
	{"_SYSTEMD_USER_SLICE", {"systemd", "user_slice"}, false},
	{"_SYSTEMD_USER_UNIT", {"systemd", "user_unit"}, false},
	{"_TRANSPORT", {"systemd", "transport"}, false},
	{"_UDEV_DEVLINK", {"journald", "kernel", "device_symlinks"}, false},
	{"_UDEV_DEVNODE", {"journald", "kernel", "device_node_path"}, false},
	{"_UDEV_SYSNAME", {"journald", "kernel", "device_name"}, false},
	{"_UID", {"user", "id"}, false},
};

static const struct translation *translate(struct str name)
{
	for (size_t i = 0; i < ARRAY_SIZE(translations); i++)
		if (str_equal(name, str_from(translations[i].name)))
			return &translations[i];
	return NULL;
}

/* Leading underscores stay: they are what tells journald's own word from a client's. */
static struct str custom_key(struct arena *arena, struct str name)
{
	char *key = arena_alloc(arena, name.len);

	for (size_t i = 0; i < name.len; i++)
		key[i] = (char)tolower((unsigned char)name.ptr[i]);
	return str_of(key, name.len);
}

static void add_field(struct value *fields, struct arena *arena, struct str name, struct str text)
{
	const struct translation *translation = translate(name);
	struct value value = value_string(text);
	struct str parts[ARRAY_SIZE(translation->parts)] = {STR("journald"), STR("custom")};
	struct path path = {.text = STR(""), .parts = parts};
	int64_t number;

	/* Text where a number belongs would break a receiver's mapping. */
	if (translation && translation->is_number) {
		if (str_to_i64(text, &number))
			value = value_int(number);
		else
			translation = NULL;
	}
	for (; translation && translation->parts[path.count]; path.count++)
		parts[path.count] = str_from(translation->parts[path.count]);
	if (!translation) {
		parts[2] = custom_key(arena, name);
		path.count = 3;
	}
	value_collect(arena, path_slot(arena, fields, &path), value);
}

/* What the journal calls a priority is syslog's severity, and outputs look for it there. */
static void add_severity(struct value *fields, struct arena *arena)
{
	const struct value *priority = path_get(fields, PATH("log", "syslog", "priority"));

	if (priority && priority->type == VALUE_INT) {
		struct value code = *priority;

		*path_slot(arena, fields, PATH("log", "syslog", "severity", "code")) = code;
	}
}

static void add_pieces(struct batch *batch, size_t limit)
{
	struct event whole = batch->events[--batch->count];

	event_add_flag(&whole, &batch->arena, "split");
	for (struct str rest = whole.message; rest.len > 0;) {
		struct event *piece =
			batch_add(batch, whole.origin, whole.time_ns, utf8_head(rest, limit));

		piece->has_read_time = whole.has_read_time;
		piece->fields = ARENA_NEW(&batch->arena, struct value);
		*piece->fields = value_share(*whole.fields);
		if (rest.len < whole.message.len)
			event_add_flag(piece, &batch->arena, "continued");
		rest = str_skip(rest, piece->message.len);
	}
}

int journald_add_entry(sd_journal *journal, const struct intake *intake, struct batch *batch)
{
	struct arena *arena = &batch->arena;
	struct value fields = VALUE_EMPTY_OBJECT;
	size_t remaining = MIN(MOST_FIELD_BYTES, intake->max_event_size / 2);
	struct event *event = batch_add(batch, &intake->origin, event_read_time(), STR_NONE);
	bool is_cut = false;
	uint64_t time_us;
	const void *data;
	size_t size;
	int rc;

	if (libsystemd.sd_journal_get_realtime_usec(journal, &time_us) >= 0 &&
	    time_us < INT64_MAX / 1000)
		event_set_time(event, (int64_t)time_us * 1000);
	libsystemd.sd_journal_restart_data(journal);
	while ((rc = libsystemd.sd_journal_enumerate_available_data(journal, &data, &size)) > 0) {
		struct str text = str_of(data, size);
		struct str name;

		str_cut(&text, '=', &name);
		if (!intake->origin.is_verbatim && str_equal(name, STR("MESSAGE")) &&
		    !event->message.ptr) {
			event->message = arena_copy(arena, text);
			continue;
		}
		/* One large field leaves room for the small ones behind it. */
		struct str kept = utf8_head(text, remaining / 2);
		is_cut = is_cut || kept.len < text.len;
		remaining -= kept.len;
		if (intake->origin.is_verbatim)
			value_collect(arena, value_slot(arena, &fields, arena_copy(arena, name)),
				      value_string(arena_copy(arena, kept)));
		else
			add_field(&fields, arena, name, arena_copy(arena, kept));
	}
	add_severity(&fields, arena);
	value_merge(arena, event_fields(event, arena), &fields, true);
	if (is_cut || rc < 0)
		event_add_flag(event, arena, "truncated");
	if (event->message.len > intake->max_event_size / 2)
		add_pieces(batch, intake->max_event_size / 2);
	return rc;
}
