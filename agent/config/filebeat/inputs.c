#include "agent/config/filebeat/inputs.h"

#include "agent/config/config.h"
#include "pipeline/substitution.h"

#include <xxhash.h>

#define BY_CONTENT "files are always told apart by their content"
#define OWN_READS "Holdfast chooses how much it reads at a time"
#define TAGS_BAD_HEADERS "a broken RFC 5424 header gets the tag _syslogparsefailure"
#define FILESTREAM_IGNORES "filestream takes this only under `parsers`, in Filebeat too"

static const struct key_rule log_rules[] = {
	{"recursive_glob.enabled", KEY_RENAMED, "prospector.scanner.recursive_glob"},
	{"exclude_files", KEY_RENAMED, "prospector.scanner.exclude_files"},
	{"scan_frequency", KEY_RENAMED, "prospector.scanner.check_interval"},
	{"symlinks", KEY_RENAMED, "prospector.scanner.symlinks"},
	{"max_bytes", KEY_RENAMED, "message_max_bytes"},
	{"harvester_buffer_size", KEY_IGNORED, OWN_READS},
	{"close_inactive", KEY_RENAMED, "close.on_state_change.inactive"},
	{"close_renamed", KEY_RENAMED, "close.on_state_change.renamed"},
	{"close_removed", KEY_RENAMED, "close.on_state_change.removed"},
	{"close_eof", KEY_RENAMED, "close.reader.on_eof"},
	{"close_timeout", KEY_RENAMED, "close.reader.after_interval"},
	{"max_backoff", KEY_RENAMED, "backoff.max"},
	{"file_identity", KEY_IGNORED, BY_CONTENT},
	KEY_RULES_END,
};

static const struct key_rule filestream_rules[] = {
	{"file_identity", KEY_IGNORED, BY_CONTENT},
	{"prospector.scanner.fingerprint", KEY_IGNORED, BY_CONTENT},
	{"buffer_size", KEY_IGNORED, OWN_READS},
	{"take_over", KEY_IGNORED, "`holdfast import-registry` takes over Filebeat's offsets"},
	{"delete", KEY_IGNORED, "files are never deleted"},
	{"multiline", KEY_IGNORED, FILESTREAM_IGNORES},
	{"json", KEY_IGNORED, FILESTREAM_IGNORES},
	KEY_RULES_END,
};

static const struct key_rule journald_rules[] = {
	{"include_matches.and", KEY_REFUSED, "use include_matches.match, or drop_event"},
	{"include_matches.or", KEY_REFUSED, "use include_matches.match, or drop_event"},
	KEY_RULES_END,
};

/* Moves every key of a parser but those that have no effect. */
void translate_parsers(struct translation *translation, struct conf_node *from,
		       struct conf_node *to)
{
	static const char *const ignored[][2] = {
		{"ndjson.keys_under_root", "`target` decides, in Filebeat too"},
		{"syslog.format", BOTH_FORMATS},
		{"syslog.log_errors", TAGS_BAD_HEADERS},
		{"syslog.add_error_key", TAGS_BAD_HEADERS},
	};
	struct conf_node *list = translation_take_list(translation, from, "parsers");

	CONF_EACH (item, list) {
		for (size_t i = 0; i < ARRAY_SIZE(ignored); i++) {
			struct conf_node *key = conf_find(item, ignored[i][0]);

			translation_ignore(translation, key, ignored[i][1]);
			conf_detach(key);
		}

		struct conf_node *parser = native_append(to, "parsers", item);
		if (item->kind != CONF_MAP)
			conf_copy(parser, item);
		else
			CONF_EACH (child, item)
				if (!translation_move(translation, item, child->key, parser,
						      child->key))
					conf_reach(parser, child->key);
	}
}

static void translate_json(struct translation *translation, struct conf_node *json,
			   struct conf_node *to)
{
	static const char *const keys[] = {"message_key",   "document_id", "overwrite_keys",
					   "add_error_key", "expand_keys", "ignore_decoding_error"};

	if (!json || json->kind != CONF_MAP)
		return;
	struct conf_node *ndjson = conf_reach(native_append(to, "parsers", json), "ndjson");
	native_default(ndjson, "target",
		       translation_take_bool(translation, json, "keys_under_root", false) ? ""
											  : "json");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		translation_move(translation, json, keys[i], ndjson, keys[i]);
}

void translate_log(struct translation *translation, struct conf_node *from, struct conf_node *to)
{
	if (conf_text(from, "backoff"))
		translation_move(translation, from, "backoff", to, "backoff.init");
	translation_apply(translation, log_rules, from, to);
	translate_json(translation, conf_find(from, "json"), to);
	translation_ignore(translation, conf_find(from, "parsers"),
			   "only filestream has parsers, in Filebeat too");
}

static void translate_filestream(struct translation *translation, struct conf_node *from,
				 struct conf_node *to)
{
	translation_apply(translation, filestream_rules, from, to);
	native_default(to, "include_file_identity", "true");
	translate_parsers(translation, from, to);
}

void translate_container_parser(struct translation *translation, struct conf_node *from,
				struct conf_node *to)
{
	struct conf_node *parser = conf_reach(native_append(to, "parsers", from), "container");

	translation_move(translation, from, "stream", parser, "stream");
	translation_move(translation, from, "containers.stream", parser, "stream");
	translation_move(translation, from, "format", parser, "format");
}

static void translate_container(struct translation *translation, struct conf_node *from,
				struct conf_node *to)
{
	translate_container_parser(translation, from, to);
	translate_log(translation, from, to);
	native_default(to, "prospector.scanner.symlinks", "true");
}

static void translate_docker(struct translation *translation, struct conf_node *from,
			     struct conf_node *to)
{
	const char *folder = translation_take_text(translation, from, "containers.path",
						   "/var/lib/docker/containers");
	struct conf_node *ids = translation_take(translation, from, "containers.ids");

	if (ids)
		setting_make_list(ids);
	CONF_EACH (id, ids)
		if (id->text)
			conf_set(native_append(to, "paths", id),
				 arena_printf(id->arena, "%s/%s/*.log", folder, id->text));
	translation_move(translation, from, "containers.paths", to, "paths");
	translate_container(translation, from, to);
}

static void translate_stdin(struct translation *translation, struct conf_node *from,
			    struct conf_node *to)
{
	translation_apply(translation, stream_rules, from, to);
	translate_json(translation, conf_find(from, "json"), to);
}

static void translate_journald(struct translation *translation, struct conf_node *from,
			       struct conf_node *to)
{
	const struct conf_node *matches = conf_find(from, "include_matches");
	const char *seek = conf_text(from, "seek");

	/* A saved cursor always comes first, so `seek` is what Filebeat falls back on. */
	if (seek && strcmp(seek, "cursor") == 0) {
		translation_take(translation, from, "seek");
		translation_move(translation, from, "cursor_seek_fallback", to, "seek");
	}
	if (matches && matches->kind != CONF_MAP)
		translation_move(translation, from, "include_matches", to, "include_matches.match");
	translation_apply(translation, journald_rules, from, to);
}

static const struct input_kind {
	const char *name;
	const char *native;
	input_translator *translate;
} kinds[] = {
	{"filestream", "filestream", translate_filestream},
	{"log", "filestream", translate_log},
	{"container", "filestream", translate_container},
	{"docker", "filestream", translate_docker},
	{"stdin", "stdin", translate_stdin},
	{"tcp", "tcp", translate_tcp},
	{"udp", "udp", translate_listener},
	{"unix", "tcp", translate_unix},
	{"syslog", "syslog", translate_syslog},
	{"lumberjack", "beats", translate_lumberjack},
	{"http_endpoint", "http", translate_http_endpoint},
	{"journald", "journald", translate_journald},
	{"redis", "redis", NULL},
};

/* An input's index may hold a date, and the Beat's name and version, which events get later. */
static void translate_index(struct translation *translation, struct conf_node *from,
			    struct conf_node *fields)
{
	struct conf_node *index =
		translation_move(translation, from, "index", fields, "@metadata.raw_index");
	struct buf text = {0};
	struct regex *beat;
	struct err cause;

	if (!index || !index->text ||
	    regex_compile(&beat, index->arena,
			  STR("%\\{\\[(?:agent|beat)(?:\\.|]\\[)(?:name|(version))]}"),
			  &cause) != 0)
		return;
	struct substitution walk = {.subject = str_from(index->text)};
	while (substitution_next(&walk, beat) == REGEX_MATCH) {
		substitution_skip(&walk, &text, regex_group(beat, 0));
		buf_add_str(&text,
			    str_from(regex_group(beat, 1).ptr ? translation->version : "filebeat"));
	}
	substitution_finish(&walk, &text);
	conf_set(index, buf_cstr(&text))->is_quoted = true;
	buf_free(&text);
}

void translate_common(struct translation *translation, struct conf_node *from, struct conf_node *to,
		      const char *type)
{
	struct conf_node *fields = native_add_fields(to);

	native_default(fields, "input.type", type);
	translate_index(translation, from, fields);
	translate_processors(translation, from, "processors", to);
	translation_move_known(translation, common_input_settings, from, to);
	native_escape_formats(to);
}

/* Positions are kept by id, so one that is made up must not depend on the order of the inputs. */
static void make_id(const struct translation *translation, struct conf_node *to, const char *type)
{
	const struct conf_node *source = conf_find(to, conf_find(to, "paths") ? "paths" : "host");
	const char *text = conf_first(source) ? source->first->text : source ? source->text : NULL;
	const char *stem = text ? arena_printf(to->arena, "%s-%08x", type,
					       (unsigned)XXH32(text, strlen(text), 0))
				: type;
	const char *id = stem;
	unsigned uses = 1;

	CONF_EACH (other, conf_find(translation->native, "inputs"))
		if (conf_text(other, "id") && strcmp(conf_text(other, "id"), id) == 0)
			id = arena_printf(to->arena, "%s-%u", stem, ++uses);
	native_default(to, "id", id);
}

void translate_input(struct translation *translation, struct conf_node *from)
{
	if (from->kind == CONF_NULL || !translation_take_bool(translation, from, "enabled", true))
		return;
	if (from->kind != CONF_MAP) {
		translation_refuse(translation, from, "an input has keys such as type and paths");
		return;
	}
	const char *type = translation_take_text(translation, from, "input_type", "log");
	type = translation_take_text(translation, from, "type", type);

	const struct input_kind *kind = kinds;
	while (kind < kinds + ARRAY_SIZE(kinds) && strcmp(kind->name, type) != 0)
		kind++;
	if (kind == kinds + ARRAY_SIZE(kinds)) {
		struct err cause;

		conf_error(from, &cause,
			   "the type \"%.100s\" is not one of filestream, log, container, docker, "
			   "stdin, tcp, udp, unix, syslog, lumberjack, http_endpoint, journald and "
			   "redis; native inputs may be listed under holdfast.inputs",
			   type);
		translation_note(translation, -EINVAL, &cause);
		return;
	}

	struct conf_node *to = native_append(translation->native, "inputs", from);
	native_default(to, "type", kind->native);
	if (kind->translate)
		kind->translate(translation, from, to);
	translate_common(translation, from, to, type);
	translation_move_known(translation,
			       native_input_settings(translation, to, conf_text(to, "type")), from,
			       to);
	translation_finish_connection(translation, from);
	make_id(translation, to, type);
}

void translate_module_input(struct translation *translation, struct conf_node *from,
			    struct conf_node *to)
{
	const char *type = conf_text(from, "type");

	if (type && strcmp(type, "log") != 0 && strcmp(type, "filestream") != 0)
		translation_refuse(translation, conf_find(from, "type"),
				   "a module reads plain files, or containers through hints");
	translation_take(translation, from, "type");
	translate_log(translation, from, to);
	translate_common(translation, from, to, "log");
	translation_move_known(translation, native_input_settings(translation, to, "filestream"),
			       from, to);
}
