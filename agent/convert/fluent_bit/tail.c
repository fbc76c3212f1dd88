#include "agent/convert/fluent_bit/parsers.h"
#include "agent/convert/fluent_bit/words.h"

/* Fluent Bit's patterns have no {a,b}, and their ** is a *. */
static void map_paths(struct converter *converter, const struct mapping *mapping,
		      const struct directive *setting, struct conf_node *to)
{
	const char *tags = tags_of_value(converter->arena, setting->value);

	map_list(converter, mapping, setting, to);
	if (strstr(setting->value, "**"))
		DRAFT_SET(to, "{prospector.scanner.recursive_glob: false}");
	if (strchr(tags, '{'))
		converter_fail(converter, setting, "Holdfast would take { for a choice of names");
}

/* A * or ? here also stands for slashes. */
static void map_excluded(struct converter *converter, const struct mapping *mapping,
			 const struct directive *setting, struct conf_node *to)
{
	struct str rest = str_from(converter_resolve(converter, setting));

	for (const char *glob; (glob = words_take_item(converter, &rest));) {
		struct buf regex = {0};

		buf_add_char(&regex, '^');
		for (struct str text = str_from(glob), set; text.len;) {
			if (str_take_char(&text, '[')) {
				bool is_negated = str_take_char(&text, '!');

				str_cut(&text, ']', &set);
				buf_printf(&regex, "[%s%.*s]", is_negated ? "^" : "", STR_ARG(set));
			} else if (str_take_one_of(&text, "*?")) {
				buf_add_str(&regex, text.ptr[-1] == '*' ? STR(".*") : STR("."));
			} else {
				names_add_quoted(&regex, str_head(text, 1));
				text = str_skip(text, 1);
			}
		}
		buf_add_char(&regex, '$');
		DRAFT_SET(to, "{$1: [$2]}", mapping->key, arena_take(converter->arena, &regex).ptr);
	}
}

static void map_skip_empty(struct converter *converter, const struct mapping *mapping,
			   const struct directive *setting, struct conf_node *to)
{
	if (mapping_truth(converter, setting, false))
		DRAFT_SET(to, "{exclude_lines: [$1]}", "^$");
}

static const struct mapping settings[] = {
	{"path", map_paths, "paths"},
	{"exclude_path", map_excluded, "prospector.scanner.exclude_files"},
	{"read_from_head", map_switch, "tail_files", "- true", .fallback = "off"},
	{"ignore_older", map_text, "ignore_older"},
	{"skip_empty_lines", map_skip_empty},
	{"unicode.encoding", map_choice, "encoding", "UTF-16LE UTF-16BE auto=utf-16"},
	{"generic.encoding", map_choice, "encoding",
	 "ShiftJIS=sjis GB18030 GBK UHC Big5 Win866=cp866 Win874=cp874 Win1250=cp1250 "
	 "Win1251=cp1251 "
	 "Win1252=cp1252 Win1253=cp1253 Win1254=cp1254 Win1255=cp1255 Win1256=cp1256"},
	{"db", map_note,
	 .text = "positions are in the spool; `holdfast import-registry` takes these over"},
	{"exit_on_eof", map_note, .text = "use `holdfast run --once`"},
	{"read_newly_discovered_files_from_head", map_note,
	 .text = "new files are read from their start"},
	{"db.*", map_nothing},
	{"refresh_interval", map_nothing},
	{"watcher_interval", map_nothing},
	{"progress_check_*", map_nothing},
	{"rotate_wait", map_nothing},
	{"buffer_*", map_nothing},
	{"skip_long_lines", map_nothing},
	{"truncate_long_lines", map_nothing},
	{"static_batch_size", map_nothing},
	{"event_batch_size", map_nothing},
	{"file_cache_advise", map_nothing},
	{"inotify_watcher", map_nothing},
	{"ignore_active_older_files", map_nothing},
	MAPPINGS_END,
};

/* With a Tag_Regex, <name> in the tag is a group of the path. */
static const char *tag_from_groups(struct converter *converter, const struct plugin *input,
				   struct buf *tags)
{
	struct buf tag = {0};
	struct str text;

	for (struct str rest = str_from(input->tag); rest.len;) {
		bool has_group = str_cut(&rest, '<', &text);

		buf_add_str(&tag, text);
		buf_add_str(tags, text);
		if (!has_group)
			break;
		str_cut(&rest, '>', &text);
		buf_printf(&tag, "%%{log.groups.%.*s:_}", STR_ARG(text));
		buf_add_char(tags, '*');
	}
	return arena_take(converter->arena, &tag).ptr;
}

static const char *name_group(void *arena, struct str name)
{
	return arena_printf(arena, "log.groups.%.*s", STR_ARG(name));
}

static void convert_tag(struct converter *converter, struct plugin *input)
{
	const struct directive *regex = directive_take(input->section, "tag_regex");
	const struct ruby_regex_use use = {
		.is_one_line = true, .capture = name_group, .context = converter->arena};
	struct buf tags = {0};

	if (!regex && !strchr(input->tag, '*'))
		return;
	conf_detach(conf_find(input->node, "tag"));
	if (!regex) {
		int before = (int)strcspn(input->tag, "*");
		bool needs_dot = before > 0 && input->tag[before - 1] != '.';

		steps_tag_from_path(steps_of(input->node),
				    arena_printf(converter->arena, "%.*s%s%s", before, input->tag,
						 needs_dot ? "." : "", input->tag + before));
		return;
	}
	DRAFT_SET(input->node,
		  "{processors: [{grok: {field: log.file.path, patterns: [$1]}}, {rewrite_tag.tag: "
		  "$2}]}",
		  names_regex(converter, regex, regex->value, &use),
		  tag_from_groups(converter, input, &tags));
	DRAFT_SET(input->node, "{prospector.scanner.include_files: [$1]}",
		  names_regex(converter, regex, regex->value,
			      &(struct ruby_regex_use){.is_one_line = true}));
	input->match.tags =
		tags_of_value(converter->arena, arena_take(converter->arena, &tags).ptr);
}

void tail_convert(struct reader *reader, struct plugin *input)
{
	mapping_apply(reader->converter, settings, input->section, input->node);
	multiline_convert_input(reader, input);
	convert_tag(reader->converter, input);
}

static const char *take_field(struct converter *converter, struct directive *section,
			      const char *name)
{
	const struct directive *setting = directive_take(section, name);

	return setting ? names_member(converter, setting, NULL, setting->value) : NULL;
}

/* The name of the group that opens last, or NULL. */
static const char *last_group(struct arena *arena, const char *regex)
{
	const char *last = NULL;

	for (const char *at = regex; (at = strstr(at, "(?<")); at++)
		if (!strchr("=!", at[3]))
			last = at + 3;
	return last ? arena_copy(arena, str_of(last, strcspn(last, ">"))).ptr : NULL;
}

/* Only the first line is parsed; the others are added to its last member. */
static void parse_first_line(struct reader *reader, struct conf_node *list,
			     const struct directive *setting, const char *field)
{
	struct converter *converter = reader->converter;
	struct directive *parser = parsers_find(reader, &reader->parsers, setting, setting->value);
	const char *group = last_group(converter->arena, directive_take_value(parser, "regex", ""));

	if (!group)
		return;
	const char *last = names_member(converter, setting, NULL, group);
	DRAFT_ADD(
		list, "{grok: {field: $1, patterns: [$2], ignore_failure: true}}", field,
		arena_printf(converter->arena, "^(?<%s>[^\\n]*)(?<@metadata.lines>\\n.*)", field));
	parsers_apply(reader, list, setting, (struct parser_use){.field = field});
	steps_set(list, last,
		  arena_printf(converter->arena, "%s%%{@metadata.lines}",
			       names_reference(converter->arena, last, "")),
		  true);
	DRAFT_SET(list->last->first, "{when.has_fields: ['@metadata.lines']}");
	steps_remove(list, "@metadata.lines");
}

#define END_LINE "{add_fields: {target: '', fields: {$1: $2}}}"

static const char *with_line_end(struct arena *arena, const char *field)
{
	return arena_printf(arena, "%s\n", names_reference(arena, field, NULL));
}

void tail_finish(struct reader *reader, struct plugin *input)
{
	struct converter *converter = reader->converter;
	struct directive *section = input->section;
	struct conf_node *list = steps_of(input->node);
	const struct directive *first_line = directive_take(section, "parser_firstline");
	const struct directive *parser = directive_take(section, "parser");
	const char *key = take_field(converter, section, "key");
	const char *field = key && !input->joins_partials ? key : "log";
	const char *path_field = take_field(converter, section, "path_key");

	steps_file_record(list, field, path_field, take_field(converter, section, "offset_key"));
	if (input->joins_partials)
		DRAFT_ADD(
			list,
			"{if.has_fields: [logtag],"
			" then: [{rename.fields: [{from: logtag, to: _p}]}],"
			" else: [{if.has_fields: [stream], then: [" END_LINE "],"
			"         else: [{drop_fields: {fields: [tags], ignore_missing: true}}]}]}",
			field, with_line_end(converter->arena, field));
	if (input->ends_lines)
		DRAFT_ADD(list, END_LINE, field, with_line_end(converter->arena, field));
	if (first_line)
		parse_first_line(reader, list, first_line, field);
	else if (parser)
		parsers_apply(reader, list, parser, (struct parser_use){.field = field});
}
