/* An audit record's pairs go under auditd.log, and those that ECS has a name for also there. */
#include "core/query/ip_ranges.h"
#include "pipeline/parsing/audit_record.h"
#include "pipeline/parsing/audit_types.h"
#include "pipeline/parsing/grok_pattern.h"
#include "pipeline/processor.h"

struct decode_auditd {
	struct path field;
	bool keep_field;
	bool ignore_missing;
};

static const struct setting settings[] = {
	SETTING("field", as_field, struct decode_auditd, field, "message", "The record."),
	SETTING("ignore_missing", as_bool, struct decode_auditd, ignore_missing, "false",
		"Pass over an event that lacks the field."),
	KEEP_FIELD_SETTING(struct decode_auditd),
	SETTINGS_END,
};

struct decoding {
	struct audit_record record;
	struct event *event;
	struct workspace *work;
	bool has_failed;
};

static void set(struct decoding *decoding, const struct path *field, struct value value)
{
	if (!event_set(decoding->event, decoding->work->arena, field, value))
		decoding->has_failed = true;
}

/* Empty if the record lacks the key. */
static struct str pair(const struct decoding *decoding, const char *key)
{
	const struct value *value = value_get(&decoding->record.pairs, str_from(key));

	return value ? value->text : STR_NONE;
}

/* The same, and the pair will not be under auditd.log. */
static struct str take_pair(struct decoding *decoding, const char *key)
{
	struct str text = pair(decoding, key);

	value_remove(decoding->work->arena, &decoding->record.pairs, str_from(key));
	return text;
}

/* The name that auditd has found for an id. */
static struct str resolved_name(const struct decoding *decoding, const char *key)
{
	struct str name = pair(decoding, key);

	return str_equal(name, STR("unset")) || str_starts_with(name, STR("unknown(")) ? STR_NONE
										       : name;
}

static void set_text(struct decoding *decoding, const struct path *field, struct str text)
{
	if (text.len > 0)
		set(decoding, field, value_string(text));
}

static void set_number(struct decoding *decoding, const struct path *field, struct str text)
{
	int64_t number;

	if (str_to_i64(text, &number))
		set(decoding, field, value_int(number));
}

/* Empty if there are more than a record can hold. */
static struct value words_of(struct arena *arena, struct str text)
{
	struct value words = VALUE_EMPTY_ARRAY;

	while (text.len > 0 && words.count <= AUDIT_MAX_PAIRS) {
		struct str word;

		str_cut(&text, ' ', &word);
		if (word.len > 0)
			value_append(arena, &words, STR_NONE, value_string(word));
	}
	return text.len > 0 ? VALUE_EMPTY_ARRAY : words;
}

/* The second text of the row whose first it is, or empty. */
static struct str translated(struct str text, const char *const rows[][2], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (str_equal(text, str_from(rows[i][0])))
			return str_from(rows[i][1]);
	return STR_NONE;
}

static void set_outcome(struct decoding *decoding)
{
	static const char *const outcomes[][2] = {
		{"success", "success"}, {"yes", "success"}, {"1", "success"},
		{"failed", "failure"},	{"no", "failure"},  {"0", "failure"},
	};
	struct str result = pair(decoding, pair(decoding, "success").len ? "success" : "res");

	set_text(decoding, PATH("event", "outcome"),
		 translated(result, outcomes, ARRAY_SIZE(outcomes)));
}

static struct str action_of(const struct decoding *decoding, const struct audit_type *type)
{
	if (type->action)
		return str_from(type->action);
	/* Both kinds of policy use the type AVC, and AppArmor also for news of its profiles. */
	if (str_equal(pair(decoding, "seresult"), STR("denied")))
		return STR("violated-selinux-policy");
	if (str_equal(pair(decoding, "apparmor"), STR("DENIED")))
		return STR("violated-apparmor-policy");
	return grok_convert(decoding->work->arena, decoding->record.type, GROK_LOWERCASE).text;
}

static void set_event(struct decoding *decoding, const struct audit_type *type)
{
	struct arena *arena = decoding->work->arena;

	set_text(decoding, PATH("event", "action"), action_of(decoding, type));
	set_outcome(decoding);
	if (!type->categories)
		return;
	set(decoding, PATH("event", "category"), words_of(arena, str_from(type->categories)));
	set(decoding, PATH("event", "type"), words_of(arena, str_from(type->types)));
}

static void set_arguments(struct decoding *decoding)
{
	struct audit_record *record = &decoding->record;
	struct str command = take_pair(decoding, "cmd");
	struct value words = words_of(decoding->work->arena, command);

	set_text(decoding, PATH("process", "command_line"), command);
	if (words.count > 0) {
		set(decoding, PATH("process", "args"), words);
		set(decoding, PATH("process", "args_count"), value_int(words.count));
	}
	if (record->arguments.count == 0)
		return;
	set(decoding, PATH("process", "args"), record->arguments);
	/* Without argc, the record goes on with the arguments of the one before it. */
	if (pair(decoding, "argc").len > 0) {
		struct value program = record->arguments.members[0].value;

		set_number(decoding, PATH("process", "args_count"), pair(decoding, "argc"));
		set_text(decoding, PATH("process", "executable"), program.text);
		*value_slot(decoding->work->arena, &record->pairs, STR("a0")) = program;
	}
}

static struct str architecture(const struct decoding *decoding)
{
	/* The AUDIT_ARCH_ values of <linux/audit.h>. */
	static const char *const names[][2] = {
		{"c000003e", "x86_64"}, {"40000003", "i386"},	 {"c00000b7", "aarch64"},
		{"40000028", "arm"},	{"c00000f3", "riscv64"}, {"c0000015", "ppc64le"},
		{"80000016", "s390x"},
	};
	struct str name = translated(pair(decoding, "arch"), names, ARRAY_SIZE(names));

	return name.len ? name : resolved_name(decoding, "ARCH");
}

static void set_process(struct decoding *decoding)
{
	set_number(decoding, PATH("process", "pid"), take_pair(decoding, "pid"));
	set_number(decoding, PATH("process", "parent", "pid"), take_pair(decoding, "ppid"));
	set_number(decoding, PATH("process", "exit_code"), pair(decoding, "exit"));
	set_text(decoding, PATH("process", "name"), take_pair(decoding, "comm"));
	set_text(decoding, PATH("process", "executable"), take_pair(decoding, "exe"));
	set_text(decoding, PATH("process", "title"), pair(decoding, "proctitle"));
	set_text(decoding, PATH("process", "working_directory"), take_pair(decoding, "cwd"));
	set_text(decoding, PATH("host", "architecture"), architecture(decoding));
	set_arguments(decoding);
}

static void set_ids(struct decoding *decoding)
{
	const struct {
		const char *key;
		const struct path *field;
	} ids[] = {
		{"auid", PATH("user", "audit", "id")},
		{"gid", PATH("user", "group", "id")},
		{"euid", PATH("user", "effective", "id")},
		{"egid", PATH("user", "effective", "group", "id")},
		{"suid", PATH("user", "saved", "id")},
		{"sgid", PATH("user", "saved", "group", "id")},
		{"fsuid", PATH("user", "filesystem", "id")},
		{"fsgid", PATH("user", "filesystem", "group", "id")},
		{"ouid", PATH("user", "owner", "id")},
		{"ogid", PATH("user", "owner", "group", "id")},
		{"terminal", PATH("user", "terminal")},
	};

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		set_text(decoding, ids[i].field, pair(decoding, ids[i].key));
	set_text(decoding, PATH("user", "audit", "name"), resolved_name(decoding, "AUID"));
	set_text(decoding, PATH("user", "effective", "name"), resolved_name(decoding, "EUID"));
}

/* The pairs that hold a user's id, and the name that auditd has found for it. */
struct id_keys {
	const char *id;
	const char *name;
};

static const struct id_keys real_user = {"uid", "UID"};
static const struct id_keys login_user = {"auid", "AUID"};
static const struct id_keys former_login_user = {"old-auid", "OLD-AUID"};
static const struct id_keys named_user = {"id", "ID"};

static void set_actor(struct decoding *decoding, const struct id_keys *keys)
{
	set_text(decoding, PATH("user", "id"), pair(decoding, keys->id));
	set_text(decoding, PATH("user", "name"), resolved_name(decoding, keys->name));
}

static void set_effective_user(struct decoding *decoding, const struct id_keys *keys)
{
	set_text(decoding, PATH("user", "effective", "id"), pair(decoding, keys->id));
	set_text(decoding, PATH("user", "effective", "name"), resolved_name(decoding, keys->name));
}

static void set_users(struct decoding *decoding, enum audit_subject subject)
{
	struct str account = take_pair(decoding, "acct");
	struct str group = pair(decoding, "grp");

	switch (subject) {
	case AUDIT_PROCESS:
		set_actor(decoding, &real_user);
		set_text(decoding, PATH("user", "name"), pair(decoding, "user"));
		break;
	case AUDIT_LOGIN_ID:
		set_actor(decoding, &former_login_user);
		set_effective_user(decoding, &login_user);
		break;
	case AUDIT_CREDENTIAL:
		set_actor(decoding, &login_user);
		if (account.len > 0)
			set_text(decoding, PATH("user", "effective", "name"), account);
		else
			set_effective_user(decoding,
					   pair(decoding, "id").len ? &named_user : &real_user);
		break;
	case AUDIT_ACCOUNT:
		set_actor(decoding, &login_user);
		set_effective_user(decoding, &real_user);
		set_text(decoding, PATH("user", "target", "id"), pair(decoding, "id"));
		set_text(decoding, PATH("user", "target", "name"),
			 account.len ? account : resolved_name(decoding, "ID"));
		set_text(decoding, PATH("group", "name"), group);
		break;
	case AUDIT_GROUP:
		set_actor(decoding, &login_user);
		set_effective_user(decoding, &real_user);
		set_text(decoding, PATH("group", "id"), pair(decoding, "id"));
		/* Beside grp, acct is a member; alone, it is the group. */
		set_text(decoding, PATH("group", "name"), group.len ? group : account);
		set_text(decoding, PATH("user", "target", "name"), group.len ? account : STR_NONE);
		return;
	}
	set_text(decoding, PATH("user", "name"), account);
}

/* Empty unless the text is an address. The scope of an IPv6 one is left out. */
static struct str ip_in(struct str text)
{
	struct ip_address parsed;
	struct str ip;

	str_cut(&text, '%', &ip);
	return ip_address_parse(&parsed, ip) ? ip : STR_NONE;
}

/* IPsec has addresses in src and dst, where SELinux has ports. */
static void set_addresses(struct decoding *decoding)
{
	struct str source = pair(decoding, "addr");
	struct str destination = ip_in(pair(decoding, "dst"));

	if (source.len == 0)
		source = ip_in(pair(decoding, "src"));
	set_text(decoding, PATH("source", "address"), source);
	set_text(decoding, PATH("source", "ip"), ip_in(source));
	set_text(decoding, PATH("destination", "address"), destination);
	set_text(decoding, PATH("destination", "ip"), destination);
}

static void set_fields(struct decoding *decoding)
{
	struct audit_record *record = &decoding->record;
	const struct audit_type *type = audit_type_find(record->type);

	event_set_time(decoding->event, record->time_ns);
	set_event(decoding, type);
	set_process(decoding);
	set_addresses(decoding);
	set_ids(decoding);
	set_users(decoding, type->subject);
	set(decoding, PATH("auditd", "log"), value_share(record->pairs));
	set_text(decoding, PATH("auditd", "log", "old_auid"), pair(decoding, "old-auid"));
	set_text(decoding, PATH("auditd", "log", "old_ses"), pair(decoding, "old-ses"));
	set_text(decoding, PATH("auditd", "log", "node"), record->node);
	set_text(decoding, PATH("auditd", "log", "record_type"), record->type);
	set(decoding, PATH("auditd", "log", "sequence"), value_int(record->sequence));
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct decode_auditd *self = state;
	struct decoding decoding = {.event = event, .work = work};
	struct str text;
	struct err cause;
	enum processor_result result =
		processor_get_text(work, event, &self->field, self->ignore_missing, &text);

	if (!text.ptr)
		return result;
	if (audit_record_parse(&decoding.record, work->arena, text, &cause) != 0)
		return processor_fail(work, "%.*s is not an audit record: %s",
				      STR_ARG(self->field.text), cause.text);

	struct event before = processor_take_source(work, event, &self->field, self->keep_field);
	set_fields(&decoding);
	if (!decoding.has_failed)
		return PROCESSOR_DONE;
	*event = before;
	return processor_fail(work, "a field such as user or process is not an object");
}

const struct processor_type decode_auditd_processor = {
	.name = "decode_auditd",
	.summary = "Takes apart a record of the Linux audit log.",
	.settings = settings,
	.size = sizeof(struct decode_auditd),
	.run = run,
};
