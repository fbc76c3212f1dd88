#include "library/custom.h"
#include "library/record.h"
#include "pipeline/registry.h"

static int check(void *self, struct conf_node *node, struct err *err)
{
	const struct processor_type *type;
	int rc = processor_type_find(&type, node, err);

	return rc != 0 ? rc : component_prepare(self, custom_type_of(type), node, err);
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	struct holdfast_component *component = ((struct custom_self *)self)->component;
	struct holdfast_record record = {
		.instance = component->instance, .event = event, .arena = work->arena};
	struct event before = processor_checkpoint(work, event);

	call_out_begin();
	int rc = call_out_end(component->type->given.process(component, &record), &work->reason);
	if (record.lacked_memory)
		mem_exhausted();
	if (rc >= 0)
		return rc == HOLDFAST_DROP ? PROCESSOR_DROP : PROCESSOR_DONE;
	*event = before;
	return PROCESSOR_FAILED;
}

void custom_processor_describe(struct custom_type *type)
{
	type->processor = (struct processor_type){
		.name = type->given.name,
		.summary = type->given.summary,
		.settings = type->settings,
		.size = type->self_size,
		.check = check,
		.run = run,
	};
}
