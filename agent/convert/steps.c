#include "agent/convert/steps.h"

#include "agent/convert/draft.h"
#include "agent/convert/names.h"

#include <strings.h>

/* They are searched for each group of a regular expression. */
enum { LONGEST_TYPES = 8192 };

struct conf_node *steps_of(struct conf_node *input)
{
	return conf_find(DRAFT_SET(input, "{processors: []}"), "processors");
}

void steps_remove(struct conf_node *list, const char *field)
{
	DRAFT_ADD(list, "{drop_fields: {fields: [$1], ignore_missing: true}}", field);
}

void steps_rename(struct conf_node *list, const char *from, const char *to)
{
	DRAFT_ADD(list, "{rename: {fields: [{from: $1, to: $2}], fail_on_error: false}}", from, to);
}

void steps_set(struct conf_node *list, const char *field, const char *format, bool overwrites)
{
	DRAFT_ADD(list, "{add_fields: {target: '', fields: {$1: $2}, overwrite_keys: =3}}", field,
		  format, overwrites ? NULL : "false");
}

void steps_tag_from_path(struct conf_node *list, const char *tag)
{
	struct arena *arena = list->arena;
	struct str after = str_from(draft_literal_format(arena, tag));
	struct str before;

	str_cut(&after, '*', &before);
	DRAFT_ADD(list, "{copy_fields: {fields: [{from: log.file.path, to: log.tag}]}}");
	DRAFT_ADD(list,
		  "{replace: {fields: [{field: log.tag, pattern: $1, replacement: .},"
		  "                    {field: log.tag, pattern: $2, replacement: ''}]}}",
		  "[/\\\\:.]+", "^\\.|\\.$|\\*");
	DRAFT_ADD(list, "{rewrite_tag: {tag: $1}}",
		  arena_printf(arena, "%.*s%%{log.tag}%.*s", STR_ARG(before), STR_ARG(after)));
}

void steps_file_record(struct conf_node *list, const char *field, const char *path_field,
		       const char *offset_field)
{
	if (path_field)
		steps_rename(list, "log.file.path", path_field);
	if (offset_field)
		steps_rename(list, "log.offset", offset_field);
	steps_remove(list, "log");
	if (strcmp(field, "message") != 0)
		steps_rename(list, "message", field);
}

const char *steps_tag_part(struct conf_node *list, unsigned index)
{
	const char *field = arena_printf(list->arena, "@metadata.tag_%u", index);

	DRAFT_ADD(list, "{grok: {field: '@tag', patterns: [$1], ignore_failure: true}}",
		  arena_printf(list->arena, "^(?:[^.]*\\.){%u}(?<%s>[^.]*)", index, field));
	return names_reference(list->arena, field, "");
}

struct parsing {
	struct converter *converter;
	const struct text_parser *parser;
	const char *parent; /* of the parsed members; NULL for the record */
};

static const char *parsed_member(const struct parsing *parsing, struct str key)
{
	struct converter *converter = parsing->converter;

	return names_member(converter, parsing->parser->at, parsing->parent,
			    draft_literal(converter->arena, key));
}

/* Takes the next key:type, and gives Holdfast's name for the type, or NULL for text. */
static const char *take_type(const struct parsing *parsing, struct str *rest, struct str *key)
{
	static const char *const types[][2] = {
		{"integer", "long"}, {"float", "double"}, {"bool", "boolean"}, {"string", NULL}};
	struct str type;

	*rest = str_trim(*rest);
	str_cut(rest, ' ', &type);
	str_cut(&type, ':', key);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (type.len == strlen(types[i][0]) &&
		    !strncasecmp(type.ptr, types[i][0], type.len))
			return types[i][1];
	converter_fail(parsing->converter, parsing->parser->at,
		       "Holdfast has no counterpart of the type \"%.*s\"",
		       STR_ARG(str_head(type, 40)));
	return NULL;
}

static struct str types_of(const struct parsing *parsing)
{
	struct str types = str_trim(str_from(parsing->parser->types ? parsing->parser->types : ""));

	if (types.len <= LONGEST_TYPES)
		return types;
	converter_fail(parsing->converter, parsing->parser->at, "its types take more than %d bytes",
		       LONGEST_TYPES);
	return STR("");
}

static const char *name_capture(void *context, struct str name)
{
	const struct parsing *parsing = context;
	const char *field = parsed_member(parsing, name);

	for (struct str rest = types_of(parsing), key; rest.len;) {
		const char *type = take_type(parsing, &rest, &key);

		if (type && str_equal(key, name))
			return arena_printf(parsing->converter->arena, "%s:%s", field, type);
	}
	return field;
}

static void add_types(const struct parsing *parsing, struct conf_node *list)
{
	for (struct str rest = types_of(parsing), key; rest.len;) {
		const char *type = take_type(parsing, &rest, &key);

		if (type)
			DRAFT_ADD(
				list,
				"{convert: {fields: [{from: $1, type: $2}], fail_on_error: false}}",
				parsed_member(parsing, key), type);
	}
}

static void add_columns(const struct parsing *parsing, struct conf_node *list)
{
	const struct value *columns = parsing->parser->columns;
	struct conf_node *item =
		DRAFT_ADD(list, "{extract_array: {field: '@metadata.columns', omit_empty: true,"
				"                 overwrite_keys: true, fail_on_error: false}}");

	for (uint32_t i = 0; i < columns->count; i++)
		DRAFT_SET(item->first, "{mappings: {$1: =2}}",
			  parsed_member(parsing, columns->members[i].value.text),
			  arena_printf(list->arena, "%u", (unsigned)i));
	steps_remove(list, "@metadata.columns");
}

/* Returns the settings of the processor. */
static struct conf_node *add_parser(struct parsing *parsing, struct conf_node *list,
				    const char *field)
{
	const struct text_parser *parser = parsing->parser;
	const struct ruby_regex_use use = {.dot_matches_newline = parser->dot_matches_newline,
					   .capture = name_capture,
					   .context = parsing};
	const char *target = parsing->parent ? parsing->parent : "";
	struct conf_node *item = conf_append(list);

	switch (parser->syntax) {
	case SYNTAX_JSON:
		DRAFT_SET(item, "{decode_json_fields: {fields: [$1], target: $2}}", field, target);
		if (parsing->parent) /* any other JSON would be taken too */
			DRAFT_SET(item->first, "{when.regexp: {$1: $2}}", field, "^\\s*\\{");
		break;
	case SYNTAX_REGEX:
		DRAFT_SET(item, "{grok: {field: $1, patterns: [$2], keep_empty_captures: =3}}",
			  field, names_regex(parsing->converter, parser->at, parser->regex, &use),
			  parser->keeps_empty ? "true" : NULL);
		break;
	case SYNTAX_LOGFMT:
		DRAFT_SET(item, "{kv: {field: $1, target_field: $2, bare_keys: true}}", field,
			  target);
		break;
	case SYNTAX_LTSV:
		DRAFT_SET(item,
			  "{kv: {field: $1, target_field: $2, field_split: $3, value_split: ':'}}",
			  field, target, "\\t");
		break;
	case SYNTAX_CSV:
		DRAFT_SET(item,
			  "{decode_csv_fields: {fields: {$1: '@metadata.columns'}, separator: $2}}",
			  field, parser->separator);
		add_columns(parsing, list);
		break;
	case SYNTAX_DECODED:
		break;
	}
	return item->first;
}

static void add_time(const struct parsing *parsing, struct conf_node *list, bool keeps_event_time)
{
	const struct text_parser *parser = parsing->parser;

	if (!parser->layouts[0])
		return;
	struct conf_node *item = DRAFT_ADD(
		list, "{timestamp: {field: $1, layouts: [$2, $3, $4], timezone: $5}}",
		names_member(parsing->converter, parser->at, parsing->parent, parser->time_key),
		parser->layouts[0], parser->layouts[1], parser->layouts[2], parser->timezone);
	DRAFT_SET(item->first, "{keep_field: =1, target_field: $2, $3: true}",
		  parser->keeps_time ? NULL : "false", keeps_event_time ? "@metadata.time" : NULL,
		  parser->tags_bad_time ? "ignore_missing" : "ignore_failure");
}

static void add_merge(struct conf_node *list, struct parser_use use)
{
	if (use.others == OTHERS_DROPPED)
		DRAFT_ADD(list, "{include_fields: {fields: [$1]}}",
			  use.keeps_field ? use.field : "@metadata");
	if (use.target) {
		steps_remove(list, use.target);
		steps_rename(list, STEPS_PARSED, use.target);
		return;
	}
	if (use.others == OTHERS_WIN || (use.others == OTHERS_DROPPED && use.keeps_field))
		DRAFT_ADD(list, "{move_fields: {to: $1}}", STEPS_PARSED ".");
	DRAFT_ADD(list, "{move_fields: {from: $1, to: ''}}", STEPS_PARSED);
}

struct conf_node *steps_parse(struct converter *converter, struct conf_node *list,
			      const struct text_parser *parser, struct parser_use use)
{
	bool is_direct = use.others == OTHERS_ABSENT && !use.target;
	struct parsing parsing = {converter, parser, is_direct ? NULL : STEPS_PARSED};
	struct conf_node *branch = NULL;

	if (parser->syntax != SYNTAX_DECODED)
		DRAFT_SET(add_parser(&parsing, list, use.field),
			  use.failure_tag ? "{keep_field: =1, tag_on_failure: [$2]}"
					  : "{keep_field: =1, ignore_failure: true}",
			  use.keeps_field ? NULL : "false", use.failure_tag);
	if (!is_direct) {
		branch = DRAFT_ADD(list, "{if.has_fields: [$1], then: []}", STEPS_PARSED);
		list = conf_find(branch, "then");
	}
	if (parser->syntax != SYNTAX_REGEX)
		add_types(&parsing, list);
	add_time(&parsing, list, use.keeps_event_time);
	if (!is_direct)
		add_merge(list, use);
	return branch;
}
