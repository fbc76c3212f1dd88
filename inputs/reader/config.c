/* The chain's settings, and the plan that is made from them. */
#include "core/base/report.h"
#include "core/config/delimiter_kind.h"
#include "core/config/suggest.h"
#include "inputs/reader/stage.h"

#include <strings.h>

enum { TERMINATOR_AUTO };

/* In the order of line_terminator's choices. */
static const struct str terminators[] = {
	{"\n", 1},   {"\n", 1},	      {"\v", 1},	   {"\f", 1},		{"\r", 1},
	{"\r\n", 2}, {"\xc2\x85", 2}, {"\xe2\x80\xa8", 3}, {"\xe2\x80\xa9", 3}, {"\0", 1},
};

const struct stage_type *const parser_types[] = {
	&container_stage, &ndjson_stage, &syslog_stage, &multiline_stage, &include_message_stage,
};
const size_t parser_type_count = ARRAY_SIZE(parser_types);

const struct setting reader_settings[] = {
	SETTING("encoding", as_text, struct reader_config, encoding, "plain",
		"The character set: plain or utf-8 keep the bytes; utf-16 follows the byte order "
		"mark; any other name that iconv knows, such as latin1, windows1252 or gbk."),
	SETTING("line_terminator", as_choice, struct reader_config, line_terminator, "auto",
		"What ends a line. auto is a line feed, with or without a carriage return.",
		.choices = CHOICES("auto", "line_feed", "vertical_tab", "form_feed",
				   "carriage_return", "carriage_return_line_feed", "next_line",
				   "line_separator", "paragraph_separator", "null_terminator")),
	SETTING("line_delimiter", as_text, struct reader_config, line_delimiter, NULL,
		"Any text that ends a line, in place of line_terminator. It may hold escapes such "
		"as \\n and \\x1e."),
	SETTING("message_max_bytes", as_size, struct reader_config, message_max_bytes, "10MiB",
		"The longest text of one event. An eighth of spool.max_size caps it too.",
		.min = 16, .max = 256 * MIB),
	SETTING("long_lines", as_choice, struct reader_config, long_lines, "split",
		"What becomes of the text beyond message_max_bytes or multiline's max_lines: split "
		"sends it as further flagged events, truncate discards it.",
		.choices = CHOICES("split", "truncate")),
	SETTING("parsers", as_section, struct reader_config, parsers, NULL,
		"A list of parsers, applied in order, such as `ndjson: {}`. `holdfast help` lists "
		"them."),
	SETTING("multiline", as_section, struct reader_config, multiline, NULL,
		"The settings of a `multiline` parser that comes after the others."),
	SETTING("include_lines", as_regexes, struct reader_config, include_lines, NULL,
		"Send only the events whose text matches one of these."),
	SETTING("exclude_lines", as_regexes, struct reader_config, exclude_lines, NULL,
		"Drop the events whose text matches one of these, after include_lines."),
	SETTINGS_END,
};

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && strcasecmp(name, *names) != 0)
		names++;
	return *names != NULL;
}

static int open_utf16(struct framing *framing, struct arena *arena, const char *name,
		      struct str delimiter, struct err *err)
{
	static const char *const orders[] = {"UTF-16LE", "UTF-16BE"};
	bool is_big_endian = strcasestr(name, "be") != NULL;

	framing->marked[is_big_endian] = &framing->charset;
	framing->marked[!is_big_endian] = ARENA_NEW(arena, struct charset);
	int rc = charset_open(framing->marked[0], arena, orders[0], delimiter, err);
	return rc != 0 ? rc : charset_open(framing->marked[1], arena, orders[1], delimiter, err);
}

/* Filebeat's names that iconv lacks, or takes for less. Its own Shift JIS has a yen sign in place
 * of the backslash, which would change paths and break JSON. */
static const char *name_for_iconv(struct arena *arena, const char *name)
{
	static const char *const aliases[][2] = {
		{"shift-jis", "CP932"},
		{"shift_jis", "CP932"},
		{"sjis", "CP932"},
		{"euc-kr", "CP949"},
		{"ebcdic-037", "IBM037"},
		{"ebcdic-1040", "IBM1140"},
		{"ebcdic-1047", "IBM1047"},
		{"macintosh-cyrillic", "MAC-CYRILLIC"},
		{"iso8859-6e", "ISO-8859-6"},
		{"iso8859-6i", "ISO-8859-6"},
		{"iso8859-8e", "ISO-8859-8"},
		{"iso8859-8i", "ISO-8859-8"},
	};
	const size_t windows = strlen("windows");

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (strcasecmp(name, aliases[i][0]) == 0)
			return aliases[i][1];
	if (strncasecmp(name, "windows", windows) == 0 && name[windows] != '-')
		return arena_printf(arena, "windows-%s", name + windows);
	return name;
}

static int open_charset(struct framing *framing, struct arena *arena, const char *name,
			struct str delimiter, struct err *err)
{
	if (is_one_of(name, CHOICES("utf-16", "utf16", "utf-16-bom", "utf-16le", "utf-16le-bom",
				    "utf-16be", "utf-16be-bom")))
		return open_utf16(framing, arena, name, delimiter, err);
	bool is_plain = is_one_of(name, CHOICES("", "plain", "nop", "utf-8", "utf8", "utf-8-bom"));
	return charset_open(&framing->charset, arena, is_plain ? NULL : name_for_iconv(arena, name),
			    delimiter, err);
}

static int plan_framing(struct reader_config *config, struct conf_node *node, struct err *err)
{
	struct framing *framing = &config->plan->framing;
	struct str delimiter = terminators[config->line_terminator];

	framing->strips_cr = config->line_terminator == TERMINATOR_AUTO;
	if (config->line_delimiter) {
		struct conf_node *at = conf_find(node, "line_delimiter");

		if (as_delimiter.parse(&(struct setting){.kind = &as_delimiter}, at, &delimiter,
				       err) != 0)
			return -EINVAL;
		if (config->line_terminator != TERMINATOR_AUTO)
			return conf_error(at, err, "set this or line_terminator, not both");
		if (delimiter.len == 0 || delimiter.len > 256)
			return conf_error(at, err, "must be 1 to 256 bytes long");
		framing->strips_cr = str_equal(delimiter, STR("\n"));
	}
	framing->skips_holes = *delimiter.ptr != '\0';
	if (open_charset(framing, node->arena, config->encoding, delimiter, err) != 0)
		return conf_error(conf_at(node, "encoding"), err, "%s", err->text);
	config->plan->encoding_warnings = encoding_warnings_new(
		node->arena, framing->charset.is_converted ? config->encoding : "UTF-8");
	return 0;
}

static void add_stage(struct reader_plan *plan, const struct stage_type *type, const void *config)
{
	plan->stages[plan->stage_count++] = (struct planned_stage){type, config};
}

static int add_parser(struct reader_plan *plan, const struct stage_type *type,
		      struct conf_node *node, struct err *err)
{
	void *config = arena_array(node->arena, 1, type->config_size);

	if (type == &container_stage && plan->stage_count > 0)
		return conf_error(node, err, "must be the first parser");
	add_stage(plan, type, config);
	int rc = settings_load(node, type->settings, config, err);
	return rc == 0 && type->check ? type->check(config, node, err) : rc;
}

static int add_listed_parser(struct reader_plan *plan, struct conf_node *item, struct err *err)
{
	if (item->kind != CONF_MAP || item->count != 1)
		return conf_error(item, err,
				  "expected one parser with its settings, such as \"ndjson: {}\"");
	struct suggestion suggestion = {.typed = item->first->key};
	for (size_t i = 0; i < parser_type_count; i++) {
		if (strcmp(suggestion.typed, parser_types[i]->name) == 0)
			return add_parser(plan, parser_types[i], item->first, err);
		suggest_consider(&suggestion, parser_types[i]->name);
	}
	return suggest_error(&suggestion, item->first, "parser", err);
}

int reader_config_check(struct reader_config *config, struct conf_node *node, struct err *err)
{
	enum { MOST_UNLISTED_STAGES = 3 };
	struct reader_plan *plan = ARENA_NEW(node->arena, struct reader_plan);
	size_t most_stages = MOST_UNLISTED_STAGES;

	if (config->parsers) {
		setting_make_list(config->parsers);
		most_stages += config->parsers->count;
	}
	config->plan = plan;
	plan->stages = arena_array(node->arena, most_stages, sizeof(*plan->stages));

	int rc = plan_framing(config, node, err);
	CONF_EACH (item, config->parsers)
		if (rc == 0)
			rc = add_listed_parser(plan, item, err);
	if (rc == 0 && config->multiline)
		rc = add_parser(plan, &multiline_stage, config->multiline, err);

	/* The caller may move its own struct. */
	struct reader_config *kept = ARENA_NEW(node->arena, struct reader_config);
	*kept = *config;
	if (config->include_lines.count || config->exclude_lines.count)
		add_stage(plan, &line_filter_stage, kept);
	add_stage(plan, &limit_stage, kept);
	return rc;
}

void reader_config_report(const struct reader_config *config, cJSON *entry)
{
	report_count(entry, "filtered_lines", config->plan->filtered_lines);
	report_count(entry, "truncated_bytes", config->plan->truncated_bytes);
	report_count(entry, "skipped_nul_bytes", config->plan->hole_bytes);
}
