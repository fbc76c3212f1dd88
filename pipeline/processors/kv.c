#include "core/event/merge.h"
#include "pipeline/parsing/pairs.h"
#include "pipeline/processor.h"

/* Each key is looked for among those before it, and each pair can take twenty times its text. */
enum { MAX_KEYS = 1000, MAX_PAIRS = 10000 };

struct kv {
	struct path field;
	struct path target;
	struct pair_syntax syntax;
	struct text_list include_keys;
	struct text_list exclude_keys;
	bool overwrite_keys;
	bool keep_field;
	bool ignore_missing;
};

static const struct setting settings[] = {
	SETTING("field", as_field, struct kv, field, "message", "The text to parse."),
	SETTING("target_field", as_field, struct kv, target, "kv",
		"The object that gets the pairs; \"\" is the top level."),
	SETTING("field_split", as_separators, struct kv, syntax.between_pairs, " ",
		"What separates pairs: any one of these characters, where \\t is a tab and \\s any "
		"white space, or any text in a list."),
	SETTING("value_split", as_separators, struct kv, syntax.after_key, "=",
		"What separates a key from its value, written in the same way."),
	SETTING("bare_keys", as_bool, struct kv, syntax.takes_words, "false",
		"Take a word without a value for a key that is true, as in logfmt."),
	SETTING("include_keys", as_list, struct kv, include_keys, NULL, "Take only these keys."),
	SETTING("exclude_keys", as_list, struct kv, exclude_keys, NULL, "Leave out these keys."),
	SETTING("overwrite_keys", as_bool, struct kv, overwrite_keys, "false",
		"Let a pair replace a field that exists."),
	KEEP_FIELD_SETTING(struct kv),
	SETTING("ignore_missing", as_bool, struct kv, ignore_missing, "false",
		"Pass over an event that lacks the field."),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	const struct kv *kv = self;

	if (separators_overlap(&kv->syntax.between_pairs, &kv->syntax.after_key))
		return conf_error(node, err,
				  "field_split and value_split each need characters of their own");
	return 0;
}

static bool is_listed(const struct text_list *list, struct str key)
{
	for (size_t i = 0; i < list->count; i++)
		if (str_equal(str_from(list->items[i]), key))
			return true;
	return false;
}

static bool is_wanted(const struct kv *kv, struct str key)
{
	return (kv->include_keys.count == 0 || is_listed(&kv->include_keys, key)) &&
	       !is_listed(&kv->exclude_keys, key);
}

static enum processor_result store(const struct kv *kv, struct value *pairs, struct event *event,
				   struct workspace *work)
{
	struct value target;

	if (kv->target.count == 0) {
		event_absorb(event, work->arena, pairs,
			     (struct merge_rules){.describes_event = kv->overwrite_keys,
						  .overwrite = kv->overwrite_keys,
						  .is_only_copy = !kv->keep_field});
		return PROCESSOR_DONE;
	}
	if (!event_get(event, work->arena, &kv->target, &target) ||
	    (target.type != VALUE_OBJECT && kv->overwrite_keys))
		return processor_set(work, event, &kv->target, *pairs);
	if (target.type != VALUE_OBJECT)
		return processor_fail(work,
				      "%.*s is not an object; set overwrite_keys to replace it",
				      STR_ARG(kv->target.text));
	value_merge(work->arena, &target, pairs, kv->overwrite_keys);
	return processor_set(work, event, &kv->target, target);
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	const struct kv *kv = self;
	struct value pairs = VALUE_EMPTY_OBJECT;
	struct str text;
	struct str key;
	struct str value;
	bool has_pairs = false;
	size_t taken = 0;
	enum processor_result result =
		processor_get_text(work, event, &kv->field, kv->ignore_missing, &text);

	if (!text.ptr)
		return result;
	while (pair_next(&kv->syntax, &text, work->arena, &key, &value)) {
		has_pairs = true;
		if (!is_wanted(kv, key))
			continue;
		value_collect(work->arena, value_slot(work->arena, &pairs, key),
			      value.ptr ? value_string(value) : value_bool(true));
		if (pairs.count > MAX_KEYS || ++taken > MAX_PAIRS)
			return processor_fail(work, "%.*s has more than %d keys or %d pairs",
					      STR_ARG(kv->field.text), MAX_KEYS, MAX_PAIRS);
	}
	if (!has_pairs)
		return PROCESSOR_DONE;

	struct event before = processor_take_source(work, event, &kv->field, kv->keep_field);
	result = pairs.count ? store(kv, &pairs, event, work) : PROCESSOR_DONE;
	if (result != PROCESSOR_DONE)
		*event = before;
	return result;
}

const struct processor_type kv_processor = {
	.name = "kv",
	.summary = "Takes key=value pairs out of text.",
	.settings = settings,
	.size = sizeof(struct kv),
	.check = check,
	.run = run,
};
