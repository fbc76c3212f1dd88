#include "ack/spool_access.h"

#include "ack/dispatch.h"
#include "spool/manage.h"

static struct spool *spool_of(struct transport_context *context)
{
	return dispatch_of(context)->context.spool;
}

static cJSON *status(struct transport_context *context)
{
	cJSON *document = cJSON_CreateObject();

	spool_report(spool_of(context), document);
	return document;
}

static struct str load_state(struct transport_context *context, const char *key)
{
	struct str state = spool_value(spool_of(context), key);

	return state.ptr ? state : STR("");
}

static void save_state(struct transport_context *context, const char *key, struct str state)
{
	spool_set_value(spool_of(context), key, state);
}

static bool is_state_saved(struct transport_context *context, const char *key)
{
	return spool_value_is_saved(spool_of(context), key);
}

static void commit_soon(struct transport_context *context)
{
	spool_commit_soon(spool_of(context));
}

static int rewind_cursor(struct transport_context *context, const char *class_name, uint64_t seq,
			 struct err *err)
{
	dispatch_of(context)->is_rewinding = true;
	return spool_cursor_set(spool_of(context), context->output_id, class_name, seq,
				"the output itself", err);
}

static int fetch(struct transport_context *context, uint64_t id, const char *selection,
		 struct fetch_outcome *outcome, struct err *err)
{
	struct uplink_member *member = &dispatch_of(context)->member;

	member->wake(member);
	return spool_fetch(spool_of(context), context->output_id, id, selection, outcome, err);
}

static int find_event(struct transport_context *context, const char *class_name, uint64_t seq,
		      numbered_fn visit, void *data, struct err *err)
{
	struct spool *spool = spool_of(context);
	struct spool_page page = {0};
	unsigned class_id;
	int rc = 0;

	if (spool_find_class(spool, class_name, &class_id, err) != 0)
		return 0;
	if (seq >= spool_end(spool, class_id))
		visit(data, spool_writer(spool, class_id), NULL);
	else
		rc = spool_read(spool, class_id, NULL, seq, &page, err);
	if (rc == 0 && page.batch.count > 0 && page.batch.events[0].seq == seq)
		visit(data, page.batch.events[0].origin->writer, page.batch.events);
	spool_page_free(&page);
	return rc;
}

const struct spool_access consumer_spool_access = {status,	   load_state,	save_state,
						   is_state_saved, commit_soon, rewind_cursor,
						   fetch,	   find_event};
