#include "core/event/pod_fields.h"

#include <ctype.h>

static const struct {
	const char *object;
	const char *member;
	const char *next; /* or NULL for any */
	unsigned kinds;
} fields[] = {
	{"kubernetes", "labels", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "annotations", NULL, POD_FIELD_OF_POD | POD_FIELD_ANNOTATION},
	{"kubernetes", "pod", "ip", POD_FIELD_OF_POD},
	{"kubernetes", "deployment", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "replicaset", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "statefulset", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "daemonset", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "job", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "cronjob", NULL, POD_FIELD_OF_POD},
	{"kubernetes", "container", "image", POD_FIELD_OF_POD},
	{"kubernetes", "namespace_uid", NULL, POD_FIELD_OF_NAMESPACE},
	{"kubernetes", "namespace_labels", NULL, POD_FIELD_OF_NAMESPACE},
	{"kubernetes", "namespace_annotations", NULL, POD_FIELD_OF_NAMESPACE},
	{"kubernetes", "node", "name", POD_FIELD_OF_POD},
	{"kubernetes", "node", "uid", POD_FIELD_OF_NODE},
	{"kubernetes", "node", "hostname", POD_FIELD_OF_NODE},
	{"kubernetes", "node", "labels", POD_FIELD_OF_NODE},
	{"kubernetes", "node", "annotations", POD_FIELD_OF_NODE},
	{"container", "image", "name", POD_FIELD_IMAGE},
};

static int is_in_word(int byte)
{
	return isalnum(byte) || byte == '_';
}

static int joins_parts(int byte)
{
	return byte && strchr(".[]\"'", byte);
}

/* The next part of the name; empty at its end. */
static struct str take_part(struct str *text)
{
	str_take_while(text, joins_parts);
	return str_take_while(text, is_in_word);
}

static unsigned kinds_of(struct str object, struct str rest)
{
	struct str member = take_part(&rest);
	struct str next = take_part(&rest);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (str_equal(object, str_from(fields[i].object)) &&
		    str_equal(member, str_from(fields[i].member)) &&
		    (!fields[i].next || str_equal(next, str_from(fields[i].next))))
			return fields[i].kinds;
	return 0;
}

unsigned pod_fields_named(struct str text)
{
	unsigned kinds = 0;

	while (text.len) {
		struct str word = str_take_while(&text, is_in_word);

		if (word.len)
			kinds |= kinds_of(word, text);
		else
			text = str_skip(text, 1);
	}
	return kinds;
}

bool pod_fields_may_be_meant(struct str text)
{
	return pod_fields_named(text) || str_find(text, STR("labels")) ||
	       str_find(text, STR("annotations"));
}

static bool lacks_pod(const struct origin *origin, const struct value *view)
{
	const struct value *flags = path_get(view, PATH("log", "flags"));

	/* A known pod has this field, which its hints cannot remove, so the flag is their own. */
	if (path_get(view, PATH("kubernetes", "node", "name")))
		return false;
	for (uint32_t i = 0; flags && flags->type == VALUE_ARRAY && i < flags->count; i++)
		if (str_equal(value_text(&flags->members[i].value), STR(POD_UNKNOWN_FLAG)))
			return true;
	return origin->lacks_pod;
}

bool event_lacks_pod(const struct event *event)
{
	struct arena scratch = {0};
	bool lacks = lacks_pod(event->origin, event_peek(event, &scratch, STR("")));

	arena_free(&scratch);
	return lacks;
}
