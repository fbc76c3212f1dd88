#include "pipeline/parsing/audit_record.h"

#include "core/base/clock.h"
#include "pipeline/parsing/grok_pattern.h"
#include "pipeline/parsing/time_layout.h"

#include <ctype.h>

#define BEFORE_NAMES '\x1d'

struct reader {
	struct audit_record *record;
	struct arena *arena;
	size_t pair_count;
	struct buf pieces; /* of an argument that was too long for one pair */
};

struct pair {
	struct str key;
	struct str value;
	bool is_quoted;
};

/* These hold text that a user chose. It is in quotes, or in hexadecimal if it has a space, a
 * quote or a byte outside printable ASCII. */
static bool may_be_encoded(struct str key)
{
	return STR_IS_ONE_OF(key, "acct", "cmd", "comm", "cwd", "dir", "exe", "file", "grp", "key",
			     "name", "new-disk", "new_group", "ocomm", "old-disk", "path",
			     "proctitle", "profile", "root_dir", "sw", "vm", "watch");
}

static int is_capital_hex(int byte)
{
	return isxdigit(byte) && !islower(byte);
}

static struct str decoded(struct arena *arena, const struct pair *pair)
{
	struct str rest = pair->value;

	str_take_while(&rest, is_capital_hex);
	if (pair->is_quoted || rest.len > 0)
		return pair->value;
	return grok_convert(arena, pair->value, GROK_HEX).text;
}

static int is_in_key(int byte)
{
	return isalnum(byte) || byte == '_' || byte == '-' || byte == '[' || byte == ']';
}

static bool take_key(struct str *text, struct str *key)
{
	struct str rest = *text;

	str_take_char(&rest, '(');
	*key = str_take_while(&rest, is_in_key);
	if (key->len == 0 || !str_take_char(&rest, '='))
		return false;
	*text = rest;
	return true;
}

/* Takes the words before the next pair. */
static struct str take_words(struct str *text)
{
	struct str start = *text;
	struct str word;

	for (struct str rest = *text; text->len > 0 && !take_key(&rest, &word); rest = *text)
		str_cut(text, ' ', &word);
	return str_head(start, start.len - text->len);
}

static void take_value(struct str *text, struct pair *pair)
{
	struct str start = *text;

	pair->is_quoted = str_take_char(text, '"');
	if (pair->is_quoted) {
		str_cut(text, '"', &pair->value);
		return;
	}
	if (str_take(text, STR("{ "))) {
		str_cut(text, '}', &pair->value);
		pair->value = str_trim(pair->value);
		return;
	}
	str_cut(text, ' ', &pair->value);
	if (STR_IS_ONE_OF(pair->key, "op", "reason")) { /* phrases, which programs do not quote */
		take_words(text);
		pair->value = str_trim(str_head(start, start.len - text->len));
	}
	/* Before audit 2.1, a program's part ended in "(hostname=a, addr=b, terminal=c res=d)". */
	if (STR_IS_ONE_OF(pair->key, "hostname", "addr", "terminal", "res") &&
	    (str_ends_with(pair->value, STR(",")) || str_ends_with(pair->value, STR(")"))))
		pair->value.len--;
}

static void add_pair(struct reader *reader, struct str key, struct str text)
{
	if (text.len > 0 && !STR_IS_ONE_OF(text, "?", "(null)") &&
	    !value_get(&reader->record->pairs, key))
		value_append(reader->arena, &reader->record->pairs, key, value_string(text));
}

static void end_pieces(struct reader *reader)
{
	if (reader->pieces.len > 0)
		value_append(reader->arena, &reader->record->arguments, STR_NONE,
			     value_string(arena_copy(reader->arena, buf_str(&reader->pieces))));
	reader->pieces.len = 0;
}

/* An argument is a1=TEXT, or a1_len=N a1[0]=PIECE a1[1]=PIECE. False for any other pair. */
static bool add_argument(struct reader *reader, const struct pair *pair)
{
	struct str suffix = pair->key;

	if (!str_equal(reader->record->type, STR("EXECVE")) || !str_take_char(&suffix, 'a') ||
	    str_take_while(&suffix, isdigit).len == 0)
		return false;
	if (str_starts_with(suffix, STR("["))) {
		buf_add_str(&reader->pieces, decoded(reader->arena, pair));
		return true;
	}
	end_pieces(reader);
	if (suffix.len == 0)
		value_append(reader->arena, &reader->record->arguments, STR_NONE,
			     value_string(decoded(reader->arena, pair)));
	return true;
}

/* SELinux's "avc:  denied  { read write } for ". The keys are those of auditd's own parser. */
static void add_access_decision(struct reader *reader, struct str words)
{
	struct str part;

	if (!str_take(&words, STR("avc: ")) || !str_cut(&words, '{', &part))
		return;
	add_pair(reader, STR("seresult"), str_trim(part));
	str_cut(&words, '}', &part);
	add_pair(reader, STR("seperms"), str_trim(part));
}

/* Kernels before 3.14 wrote "old auid=1 new auid=2" for "old-auid=1 auid=2". */
static struct str qualified_key(struct arena *arena, struct str words, struct str key)
{
	if (!str_equal(words, STR("old ")) || !STR_IS_ONE_OF(key, "auid", "ses"))
		return key;
	return str_from(arena_printf(arena, "old-%.*s", STR_ARG(key)));
}

static bool read_pairs(struct reader *reader, struct str text)
{
	for (;;) {
		struct str words = take_words(&text);
		struct pair pair;

		add_access_decision(reader, words);
		if (!take_key(&text, &pair.key))
			return true;
		if (++reader->pair_count > AUDIT_MAX_PAIRS)
			return false;
		if (str_equal(pair.key, STR("msg")) && str_take_char(&text, '\'')) {
			text.len -= str_ends_with(text, STR("'"));
			continue;
		}
		take_value(&text, &pair);
		if (!add_argument(reader, &pair))
			add_pair(reader, qualified_key(reader->arena, words, pair.key),
				 may_be_encoded(pair.key) ? decoded(reader->arena, &pair)
							  : pair.value);
	}
}

static bool take_header(struct str *line, struct audit_record *record)
{
	struct str seconds;
	struct str sequence;

	if (str_take(line, STR("node=")))
		str_cut(line, ' ', &record->node);
	if (!str_take(line, STR("type=")) || !str_cut(line, ' ', &record->type) ||
	    !str_take(line, STR("msg=audit(")) || !str_cut(line, ':', &seconds) ||
	    !str_cut(line, ')', &sequence))
		return false;
	str_take_char(line, ':');
	return time_parse_count(seconds, NS_PER_SECOND, &record->time_ns) &&
	       str_to_i64(sequence, &record->sequence);
}

int audit_record_parse(struct audit_record *record, struct arena *arena, struct str line,
		       struct err *err)
{
	struct reader reader = {.record = record, .arena = arena};
	struct str names = STR_NONE;

	*record =
		(struct audit_record){.pairs = VALUE_EMPTY_OBJECT, .arguments = VALUE_EMPTY_ARRAY};
	if (!take_header(&line, record))
		return err_set(err, -EINVAL, "it does not start with type=TYPE msg=audit(TIME:N)");
	str_cut_last(&line, BEFORE_NAMES, &names);

	bool fits = read_pairs(&reader, str_trim(line)) && read_pairs(&reader, names);
	end_pieces(&reader);
	buf_free(&reader.pieces);
	return fits ? 0 : err_set(err, -E2BIG, "it has more than %d pairs", AUDIT_MAX_PAIRS);
}
