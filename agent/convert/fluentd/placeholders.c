#include "agent/convert/fluentd/placeholders.h"

#include "agent/convert/draft.h"
#include "agent/convert/names.h"
#include "agent/convert/steps.h"

#include <ctype.h>

enum { MOST_TAG_PARTS = 99, MOST_PLACEHOLDERS = 32 };

/* Each has its number of parts to pass over, then what to capture. */
static const struct {
	const char *name;
	const char *from_start;
	const char *from_end;
} tag_pieces[] = {
	{"tag_parts", "^(?:[^.]*\\.){#}(?<@>[^.]*)", "(?<@>[^.]*)(?:\\.[^.]*){#}$"},
	{"tag", "^(?:[^.]*\\.){#}(?<@>[^.]*)", "(?<@>[^.]*)(?:\\.[^.]*){#}$"},
	{"tag_prefix", "^(?<@>(?:[^.]*\\.){#}[^.]*)", "^(?<@>.*)(?:\\.[^.]*){#}$"},
	{"tag_suffix", "^(?:[^.]*\\.){#}(?<@>.*)", "(?<@>[^.]*(?:\\.[^.]*){#})$"},
};

static const char *cut_tag(struct placeholders *self, const char *pattern, const char *name,
			   int64_t index)
{
	struct arena *arena = self->converter->arena;
	const char *field = arena_printf(arena, "@metadata.%s_%d", name, (int)index);
	struct buf regex = {0};

	for (; *pattern; pattern++) {
		if (*pattern == '#')
			buf_add_i64(&regex, index < 0 ? -index - 1 : index);
		else
			buf_add_str(&regex, *pattern == '@' ? str_from(field) : str_of(pattern, 1));
	}
	DRAFT_ADD(self->steps, "{grok: {field: '@tag', patterns: [$1], ignore_failure: true}}",
		  arena_take(arena, &regex).ptr);
	return names_reference(arena, field, "");
}

static const char *tag_piece(struct placeholders *self, struct str text)
{
	struct str name;
	struct str digits;
	int64_t index;

	if (!str_cut(&text, '[', &name) || !str_cut(&text, ']', &digits) || text.len ||
	    !str_to_i64(digits, &index) || index > MOST_TAG_PARTS || index < -MOST_TAG_PARTS)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(tag_pieces); i++)
		if (str_equal(name, str_from(tag_pieces[i].name)))
			return cut_tag(
				self, index < 0 ? tag_pieces[i].from_end : tag_pieces[i].from_start,
				tag_pieces[i].name, index);
	return NULL;
}

/* record["a"]; with Ruby also record['a']['b'] and record.dig("a", "b"). */
static const char *record_field(struct placeholders *self, const struct directive *at,
				struct str text)
{
	bool has_ruby = self->place == IN_RUBY_RECORD;
	bool digs = has_ruby && str_take(&text, STR("record.dig"));
	const char *field = NULL;
	struct str key;

	if (!digs && !str_take(&text, STR("record")))
		return NULL;
	while (str_take_one_of(&text, digs ? "(," : "[") && (has_ruby || !field)) {
		text = str_trim(text);
		if (!str_take_one_of(&text, has_ruby ? "'\"" : "\"") ||
		    !str_cut(&text, text.ptr[-1], &key))
			return NULL;
		if (self->stale && !field && map_get(self->stale, key))
			converter_fail(self->converter, at,
				       "it reads a member that is set above it; swap the two");
		field = names_member(self->converter, at, field,
				     draft_literal(self->converter->arena, key));
		str_take_one_of(&text, "])");
		if (text.len == 0)
			return field;
	}
	return NULL;
}

/* NULL if Holdfast cannot say it. */
static const char *translate(struct placeholders *self, const struct directive *at, struct str body)
{
	struct arena *arena = self->converter->arena;
	bool is_chunk = self->place == IN_CHUNK || self->place == IN_TIMED_CHUNK;
	const char *piece = tag_piece(self, body);

	self->field = NULL;
	if (piece || str_equal(body, STR("tag")))
		return piece ? piece : "%{@tag}";
	if (!is_chunk && STR_IS_ONE_OF(body, "hostname", "Socket.gethostname"))
		return "${HOSTNAME}";
	if (is_chunk && !str_equal(body, STR("chunk_id")))
		self->field = names_field(self->converter, at, draft_literal(arena, body));
	else if (self->place != IN_TAG)
		self->field = record_field(self, at, body);
	return self->field ? names_reference(arena, self->field, "") : NULL;
}

static const char *plain_text(struct placeholders *self, const struct directive *at,
			      struct str text)
{
	const char *copy = arena_copy(self->converter->arena, text).ptr;

	if (self->place == IN_TIMED_CHUNK && strchr(copy, '%'))
		return names_date(self->converter, at, copy);
	if (self->place == IN_RUBY_RECORD && (strchr(copy, '\\') || strstr(copy, "#{")))
		converter_fail(self->converter, at, "Holdfast runs no Ruby; see `help lua`");
	return draft_literal_format(self->converter->arena, copy);
}

const char *placeholders_translate(struct placeholders *self, const struct directive *setting)
{
	struct str rest = str_from(setting->value);
	struct buf format = {0};
	bool has_text = false;
	unsigned count = 0;
	struct str body;

	self->field = NULL;
	/* In a directive's value, Fluentd's ${ is spelled $${. */
	while (rest.len) {
		const char *start = str_find(rest, STR("$${"));
		struct str text = str_head(rest, start ? (size_t)(start - rest.ptr) : rest.len);

		has_text |= text.len > 0 || format.len > 0;
		buf_add_str(&format, str_from(plain_text(self, setting, text)));
		if (!start)
			break;
		if (++count > MOST_PLACEHOLDERS) {
			converter_fail(self->converter, setting, "it has more than %d placeholders",
				       MOST_PLACEHOLDERS);
			break;
		}
		rest = str_skip(rest, text.len + strlen("$${"));
		const char *part = str_cut(&rest, '}', &body)
					   ? translate(self, setting, str_trim(body))
					   : NULL;
		if (!part) {
			converter_fail(self->converter, setting,
				       "Holdfast runs no Ruby, and of ${...} it knows the tag, its "
				       "parts, the host's name and the record's members");
			break;
		}
		buf_add_str(&format, str_from(part));
	}
	if (has_text)
		self->field = NULL;
	return arena_take(self->converter->arena, &format).ptr;
}
