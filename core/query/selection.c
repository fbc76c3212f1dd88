#include "core/query/selection.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/event/json.h"
#include "core/event/tag_pattern.h"
#include "core/query/field_values.h"
#include "core/query/typed_time.h"

enum { SCRATCH_SIZE = 64 * 1024 };

const struct setting selection_flags[] = {
	SETTING("since", as_text, struct selection_words, since, NULL,
		"Select events from this time on: a date (2026-03-01), a date and time, or an age "
		"(2h). UTC unless a zone is given."),
	SETTING("until", as_text, struct selection_words, until, NULL,
		"Select events before this time. A date means the midnight at which it starts."),
	SETTING("arrival-time", as_bool, struct selection_words, by_arrival, NULL,
		"Hold --since and --until against the time when an event was stored, not its own."),
	SETTING("class", as_text, struct selection_words, class_name, NULL,
		"Select events of this class. Without it, a sequence number means the class "
		"`default`."),
	SETTING("from-seq", as_text, struct selection_words, from_seq, NULL,
		"Select events from this sequence number on."),
	SETTING("to-seq", as_text, struct selection_words, to_seq, NULL,
		"Select events up to and including this sequence number."),
	SETTING("tag", as_text, struct selection_words, tag, NULL,
		"Select events whose tag matches this pattern, as in a route."),
	SETTING("grep", as_text, struct selection_words, grep, NULL,
		"Select events whose message matches this regular expression. An event without a "
		"message is matched by its fields as JSON."),
	SETTING("where", as_list, struct selection_words, where, NULL,
		"Select events by a field, as in 'user.name = ada' or 'status >= 500'. The "
		"operators "
		"are =, !=, <, <=, >, >= and ~ for a regular expression. FIELD,FIELD means either. "
		"If repeated, all must hold."),
	SETTINGS_END,
};

static int parse_time(const char *flag, const char *typed, int64_t now_ns, int64_t *time_ns,
		      struct err *err)
{
	int rc = typed ? typed_time_parse(typed, now_ns, time_ns, err) : 0;

	return rc == 0 ? 0 : err_prefix(err, rc, "%s", flag);
}

static int parse_seq(const char *flag, const char *typed, uint64_t *seq, struct err *err)
{
	if (!typed || str_to_u64(str_trim(str_from(typed)), seq))
		return 0;
	return err_set(err, -EINVAL,
		       "%s: \"%.100s\" is not a sequence number, such as the digits that end an "
		       "event.id",
		       flag, typed);
}

static int refuse_comparison(const char *typed, struct err *err)
{
	return err_prefix(err, -EINVAL, "--where '%.100s'", typed);
}

/* An age is spelled out as a time, so that it means the same after a restart. */
static int parse_where(struct text_list *where, struct arena *arena, const struct text_list *typed,
		       int64_t now_ns, struct err *err)
{
	*where = (struct text_list){arena_array(arena, typed->count, sizeof(char *)), typed->count};
	for (size_t i = 0; i < typed->count; i++) {
		struct comparison comparison;
		struct buf time = {0};

		where->items[i] = typed->items[i];
		if (comparison_parse(&comparison, arena, str_from(typed->items[i]), now_ns, err) !=
		    0)
			return refuse_comparison(typed->items[i], err);
		if (comparison.kind != COMPARE_EVENT_TIME)
			continue;
		time_add_rfc3339(&time, comparison.time_ns);
		where->items[i] =
			arena_printf(arena, "@timestamp %s %s", comparison.sign, buf_cstr(&time));
		buf_free(&time);
	}
	return 0;
}

int selection_parse(struct selection *selection, struct arena *arena,
		    const struct selection_words *words, int64_t now_ns, struct err *err)
{
	*selection = SELECT_ALL;
	selection->class_name = words->class_name;
	selection->by_arrival = words->by_arrival;
	selection->tag = words->tag;
	selection->grep = words->grep;
	if (parse_time("--since", words->since, now_ns, &selection->since_ns, err) != 0 ||
	    parse_time("--until", words->until, now_ns, &selection->until_ns, err) != 0 ||
	    parse_seq("--from-seq", words->from_seq, &selection->from_seq, err) != 0 ||
	    parse_seq("--to-seq", words->to_seq, &selection->to_seq, err) != 0 ||
	    parse_where(&selection->where, arena, &words->where, now_ns, err) != 0)
		return -EINVAL;
	if (selection->since_ns >= selection->until_ns)
		return err_set(err, -EINVAL,
			       "--until must be later than --since; for one whole day, give the "
			       "next day's date");
	if (selection->from_seq > selection->to_seq)
		return err_set(err, -EINVAL, "--to-seq is below --from-seq");
	return 0;
}

bool selection_is_all(const struct selection *selection)
{
	return selection->from_seq == 0 && selection->to_seq == UINT64_MAX &&
	       selection->since_ns == INT64_MIN && selection->until_ns == INT64_MAX &&
	       !selection->class_name && !selection->tag && !selection->grep &&
	       selection->where.count == 0;
}

bool selection_has_class(const struct selection *selection, const char *class_name)
{
	if (selection->class_name)
		return strcmp(selection->class_name, class_name) == 0;
	return (selection->from_seq == 0 && selection->to_seq == UINT64_MAX) ||
	       strcmp(class_name, DEFAULT_CLASS_NAME) == 0;
}

static void add_time(cJSON *json, const char *name, int64_t time_ns)
{
	struct buf text = {0};

	time_add_rfc3339(&text, time_ns);
	cJSON_AddStringToObject(json, name, buf_cstr(&text));
	buf_free(&text);
}

cJSON *selection_to_json(const struct selection *selection)
{
	cJSON *json = cJSON_CreateObject();

	if (selection->since_ns != INT64_MIN)
		add_time(json, "since", selection->since_ns);
	if (selection->until_ns != INT64_MAX)
		add_time(json, "until", selection->until_ns);
	if (selection->by_arrival)
		cJSON_AddTrueToObject(json, "arrival_time");
	if (selection->class_name)
		cJSON_AddStringToObject(json, "class", selection->class_name);
	if (selection->from_seq != 0)
		report_count(json, "from_seq", selection->from_seq);
	if (selection->to_seq != UINT64_MAX)
		report_count(json, "to_seq", selection->to_seq);
	if (selection->tag)
		cJSON_AddStringToObject(json, "tag", selection->tag);
	if (selection->grep)
		cJSON_AddStringToObject(json, "grep", selection->grep);
	if (selection->where.count)
		cJSON_AddItemToObject(json, "where",
				      cJSON_CreateStringArray(selection->where.items,
							      (int)selection->where.count));
	return json;
}

static bool read_time(const cJSON *member, int64_t *time_ns)
{
	return cJSON_IsString(member) && time_parse_iso8601(str_from(member->valuestring), time_ns);
}

static bool read_seq(const cJSON *member, uint64_t *seq)
{
	if (!cJSON_IsNumber(member) || member->valuedouble < 0)
		return false;
	*seq = member->valuedouble < 0x1p64 ? (uint64_t)member->valuedouble : UINT64_MAX;
	return true;
}

static bool read_text(const cJSON *member, struct arena *arena, const char **text)
{
	if (!cJSON_IsString(member))
		return false;
	*text = arena_copy(arena, str_from(member->valuestring)).ptr;
	return true;
}

static bool read_texts(const cJSON *member, struct arena *arena, struct text_list *texts)
{
	*texts = (struct text_list){
		arena_array(arena, (size_t)cJSON_GetArraySize(member), sizeof(char *)), 0};
	for (const cJSON *item = member->child; item; item = item->next)
		if (!read_text(item, arena, &texts->items[texts->count++]))
			return false;
	return cJSON_IsArray(member);
}

static bool read_member(struct selection *selection, struct arena *arena, const cJSON *member)
{
	const char *name = member->string;

	if (strcmp(name, "since") == 0)
		return read_time(member, &selection->since_ns);
	if (strcmp(name, "until") == 0)
		return read_time(member, &selection->until_ns);
	if (strcmp(name, "from_seq") == 0)
		return read_seq(member, &selection->from_seq);
	if (strcmp(name, "to_seq") == 0)
		return read_seq(member, &selection->to_seq);
	if (strcmp(name, "class") == 0)
		return read_text(member, arena, &selection->class_name);
	if (strcmp(name, "tag") == 0)
		return read_text(member, arena, &selection->tag);
	if (strcmp(name, "grep") == 0)
		return read_text(member, arena, &selection->grep);
	if (strcmp(name, "where") == 0)
		return read_texts(member, arena, &selection->where);
	if (strcmp(name, "arrival_time") != 0)
		return false;
	selection->by_arrival = cJSON_IsTrue(member);
	return cJSON_IsBool(member);
}

/* A member that is not understood is refused: skipping it would select too much. */
int selection_from_json(struct selection *selection, struct arena *arena, const cJSON *json,
			struct err *err)
{
	*selection = SELECT_ALL;
	if (!cJSON_IsObject(json))
		return err_set(err, -EINVAL, "a selection must be an object");
	for (const cJSON *member = json->child; member; member = member->next)
		if (!read_member(selection, arena, member))
			return err_set(err, -EINVAL, "a selection cannot have this \"%.100s\"",
				       member->string);
	return 0;
}

static void release_scratch(void *scratch)
{
	arena_free(scratch);
}

static struct condition **condition_for(struct matcher *matcher,
					const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->fields.count; i++)
		if (!field_is_of_origin(&comparison->fields.items[i]))
			return &matcher->where_own;
	return &matcher->where_shared;
}

static int compile_where(struct matcher *matcher, struct arena *arena,
			 const struct text_list *where, struct err *err)
{
	const char **copies = arena_array(arena, where->count, sizeof(char *));

	if (where->count > SELECTION_MAX_COMPARISONS)
		return err_set(err, -EINVAL, "give --where at most %d times",
			       SELECTION_MAX_COMPARISONS);
	matcher->selection.where.items = copies;
	arena_defer(arena, release_scratch, &matcher->scratch);
	for (size_t i = 0; i < where->count; i++) {
		struct str text = arena_copy(arena, str_from(where->items[i]));
		struct comparison comparison;

		copies[i] = text.ptr;
		if (comparison_parse(&comparison, arena, text, clock_wall_ns(), err) != 0 ||
		    condition_add_comparison(condition_for(matcher, &comparison), arena,
					     &comparison, err) != 0)
			return refuse_comparison(text.ptr, err);
		matcher->has_pattern |= comparison.kind == COMPARE_PATTERN;
	}
	return 0;
}

int matcher_compile(struct matcher **matcher, struct arena *arena,
		    const struct selection *selection, struct err *err)
{
	struct matcher *made = ARENA_NEW(arena, struct matcher);

	made->selection = *selection;
	if (selection->class_name)
		made->selection.class_name = arena_copy(arena, str_from(selection->class_name)).ptr;
	if (selection->tag) {
		struct str tag = arena_copy(arena, str_from(selection->tag));

		made->selection.tag = tag.ptr;
		made->tag = ARENA_NEW(arena, struct tag_pattern);
		if (tag_pattern_compile(made->tag, arena, tag, err) != 0)
			return err_prefix(err, -EINVAL, "--tag");
	}
	if (selection->grep) {
		struct str grep = arena_copy(arena, str_from(selection->grep));

		made->selection.grep = grep.ptr;
		if (regex_compile(&made->grep, arena, grep, err) != 0)
			return err_prefix(err, -EINVAL, "--grep");
		made->has_pattern = true;
	}
	*matcher = made;
	return compile_where(made, arena, &selection->where, err);
}

static bool overlaps(const struct selection *selection, uint64_t first_seq, uint64_t last_seq,
		     int64_t earliest_ns, int64_t latest_ns)
{
	return last_seq >= selection->from_seq && first_seq <= selection->to_seq &&
	       latest_ns >= selection->since_ns &&
	       (earliest_ns < selection->until_ns || selection->until_ns == INT64_MAX);
}

bool matcher_may_match(const struct matcher *matcher, const struct event_bounds *bounds)
{
	bool by_arrival = matcher->selection.by_arrival;

	return condition_may_hold(matcher->where_own, bounds->earliest_ns, bounds->latest_ns) &&
	       overlaps(&matcher->selection, bounds->first_seq, bounds->last_seq,
			by_arrival ? bounds->first_arrival_ns : bounds->earliest_ns,
			by_arrival ? bounds->last_arrival_ns : bounds->latest_ns);
}

static enum regex_result grep(struct regex *pattern, const struct event *event)
{
	struct arena scratch = {0};
	struct buf fields = {0};

	if (event->message.ptr)
		return regex_search(pattern, event->message, 0);
	json_add_value(&fields, event_peek(event, &scratch, STR("")));
	enum regex_result result = regex_search(pattern, buf_str(&fields), 0);
	buf_free(&fields);
	arena_free(&scratch);
	return result;
}

static enum truth test(struct matcher *matcher, const struct condition *condition,
		       const struct event *event)
{
	if (matcher->scratch.size > SCRATCH_SIZE)
		arena_free(&matcher->scratch);
	return condition_test(condition, event, &matcher->scratch);
}

static enum truth test_origin(struct matching *matching, const struct event *event)
{
	struct matcher *matcher = matching->matcher;

	if (event->origin != matching->origin) {
		matching->origin = event->origin;
		matching->has_shared = false;
		matching->tag = matcher->tag ? truth_of_search(tag_pattern_match(
						       matcher->tag, event->origin->tag))
					     : TRUTH_YES;
	}
	if (matching->tag == TRUTH_NO || !matcher->where_shared)
		return matching->tag;
	if (event_has_own_fields(event) || !matching->has_shared)
		matching->shared = test(matcher, matcher->where_shared, event);
	matching->has_shared = !event_has_own_fields(event);
	return truth_and(matching->tag, matching->shared);
}

bool matching_selects(struct matching *matching, const struct event *event, int64_t arrival_ns)
{
	struct matcher *matcher = matching->matcher;
	int64_t time_ns = matcher->selection.by_arrival ? arrival_ns : event->time_ns;

	if (!overlaps(&matcher->selection, event->seq, event->seq, time_ns, time_ns))
		return false;
	enum truth result = test_origin(matching, event);
	if (matcher->where_own && result != TRUTH_NO)
		result = truth_and(result, test(matcher, matcher->where_own, event));
	if (matcher->grep && result != TRUTH_NO)
		result = truth_and(result, truth_of_search(grep(matcher->grep, event)));
	if (result == TRUTH_UNKNOWN && !matcher->undecided_seq)
		matcher->undecided_seq = event->seq;
	return result != TRUTH_NO;
}

bool matcher_matches(struct matcher *matcher, const struct event *event, int64_t arrival_ns)
{
	return matching_selects(&(struct matching){.matcher = matcher}, event, arrival_ns);
}
