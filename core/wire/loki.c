#include "core/wire/loki.h"

#include "core/base/clock.h"
#include "core/base/escape.h"

#include <ctype.h>
#include <stdio.h>

void loki_push_begin(struct buf *out, struct str labels)
{
	buf_add_str(out, STR("{\"streams\":[{\"stream\":"));
	buf_add_str(out, labels);
	buf_add_str(out, STR(",\"values\":["));
}

void loki_push_add(struct buf *out, const struct loki_entry *entry)
{
	if (!str_ends_with(buf_str(out), STR("[")))
		buf_add_char(out, ',');
	buf_add_str(out, STR("[\""));
	buf_add_i64(out, entry->time_ns);
	buf_add_str(out, STR("\","));
	json_add_string(out, entry->line);
	if (entry->id.len) {
		buf_add_str(out, STR(",{\"event_id\":"));
		json_add_string(out, entry->id);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

void loki_push_finish(struct buf *out)
{
	buf_add_str(out, STR("]}]}"));
}

int64_t loki_distinct_time(int64_t time_ns, uint64_t number)
{
	int64_t span_ns = time_ns % NS_PER_MS == 0 ? NS_PER_MS : NS_PER_MS / 1000;

	return MIN(time_ns, INT64_MAX - span_ns) + (int64_t)(number % (uint64_t)span_ns);
}

bool loki_is_label_name(const char *name)
{
	for (const char *next = name; *next; next++) {
		if (!isalnum((unsigned char)*next) && *next != '_')
			return false;
	}
	return *name && !isdigit((unsigned char)*name) &&
	       !str_starts_with(str_from(name), STR("__"));
}

bool loki_blames_entries(struct str reply)
{
	/* "Too new" is not here: time cures it. */
	static const char *const signs[] = {"timestamp too old", "entry too far behind",
					    "entry out of order", "Max entry size",
					    "max entry size"};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (str_find(reply, str_from(signs[i])))
			return true;
	}
	return false;
}

bool loki_limits_stream(struct str reply)
{
	return str_find(reply, STR("Per stream rate limit")) ||
	       str_find(reply, STR("active stream limit"));
}

/* An ingester's last line: "user 'NAME', total ignored: 5 out of 5 for stream: ...". */
static bool ignores_all(struct str line, size_t count)
{
	struct str user;
	char total[80];

	snprintf(total, sizeof(total), ", total ignored: %zu out of %zu ", count, count);
	return str_take(&line, STR("user '")) && str_cut(&line, '\'', &user) &&
	       str_starts_with(line, str_from(total));
}

/* A reply quotes labels, which may hold anything. So only places that they cannot reach count. */
int64_t loki_refused_before(struct str reply, size_t count)
{
	struct str rest = str_trim(reply);
	struct str last;
	int64_t time_ns;

	if (str_cut_last(&rest, '\n', &last))
		return ignores_all(last, count) ? INT64_MAX : INT64_MIN;
	if (str_cut_last(&rest, ' ', &last) &&
	    str_ends_with(rest, STR(", oldest acceptable timestamp is:")) &&
	    time_parse_iso8601(last, &time_ns))
		return time_ns;
	return INT64_MIN;
}
