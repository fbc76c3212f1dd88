#include "tools/cli/archive_sender.h"

#include "core/base/report.h"
#include "outputs/holdfast/sent_state.h"

static void report_names(cJSON *json, struct arena *arena, struct sender_names names)
{
	report_text(json, "name", arena_copy(arena, names.configured).ptr);
	report_text(json, "certified_name",
		    names.certified.len ? arena_copy(arena, names.certified).ptr : NULL);
}

static void describe(cJSON *sender, struct sent_state *state)
{
	report_names(sender, &state->arena, state->names);

	cJSON *former = cJSON_AddArrayToObject(sender, "former");
	ARRAY_EACH (inheritance, &state->inheritances) {
		cJSON *entry = report_item(former);

		report_names(entry, &state->arena, inheritance->names);
		report_text(entry, "class", arena_copy(&state->arena, inheritance->class_name).ptr);
		report_count(entry, "end_seq", inheritance->end);
	}
}

static void describe_first(cJSON *manifest, struct str saved)
{
	struct sent_state state = {0};

	sent_state_parse(&state, saved);
	if (state.names.configured.len && !report_get(manifest, "sender"))
		describe(cJSON_AddObjectToObject(manifest, "sender"), &state);
	sent_state_free(&state);
}

void archive_sender_describe(cJSON *manifest, const struct spool_view *view, const cJSON *status,
			     const char *output_id)
{
	struct arena arena = {0};

	REPORT_EACH (output, status, "outputs") {
		const char *id = report_get_text(output, "id");

		if (!output_id || strcmp(id, output_id) == 0)
			describe_first(manifest,
				       spool_view_value(view, sent_state_key(&arena, id)));
	}
	/* An output that was renamed while no agent ran has noted them under its old id. */
	describe_first(manifest, spool_view_first_value(view, sent_state_key(&arena, "")));
	arena_free(&arena);
}

static struct archive_sender get_names(const cJSON *json)
{
	return (struct archive_sender){report_get_text(json, "name"),
				       report_get_text(json, "certified_name")};
}

struct archive_sender archive_sender_of(const struct archive_origin *origin,
					const struct event *event)
{
	const cJSON *sender = report_get(origin->manifest, "sender");

	REPORT_EACH (former, sender, "former") {
		const char *class_name = report_get_text(former, "class");

		if (!event->origin->source && event->seq < report_get_count(former, "end_seq") &&
		    class_name && strcmp(class_name, event->origin->class_name) == 0)
			return get_names(former);
	}
	return sender ? get_names(sender) : (struct archive_sender){origin->host, NULL};
}
