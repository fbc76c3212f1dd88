#include "agent/run/listen_names.h"

#include "core/base/blocking_job.h"

/* It holds copies, since it may outlive the configuration. */
struct lookup {
	struct agent *agent;
	size_t count;
	struct name {
		struct address *original;
		struct address copy;
	} names[];
};

/* An input's or, after the last of those, monitoring's. NULL if that does not listen. */
static struct address *address_at(struct config *config, size_t index)
{
	struct listener_config *monitoring = &config->monitoring.listener;

	if (index == config->input_count)
		return monitoring->host ? &monitoring->address : NULL;
	return config->inputs[index].type->listens ? config->inputs[index].self : NULL;
}

static void look_up_off_loop(void *self)
{
	struct lookup *lookup = self;

	for (size_t i = 0; i < lookup->count; i++)
		address_look_up_local(&lookup->names[i].copy);
}

static void on_looked_up(void *self, int rc)
{
	const struct lookup *lookup = self;

	for (size_t i = 0; i < lookup->count; i++) {
		*lookup->names[i].original = lookup->names[i].copy;
		if (rc != 0)
			lookup->names[i].original->lookup_failure = uv_strerror(rc);
	}
	lookup->agent->lookup = NULL;
	agent_request_review(lookup->agent);
}

void listen_names_look_up(struct agent *agent, struct config *config)
{
	static const struct blocking_job_ops ops = {look_up_off_loop, on_looked_up,
						    .frees_data = true};
	struct lookup *lookup =
		mem_alloc(sizeof(*lookup) + (config->input_count + 1) * sizeof(struct name));
	/* No input that listens has an end, so the other modes start none. */
	size_t first = agent->options->mode == AGENT_FOLLOW ? 0 : config->input_count;

	lookup->agent = agent;
	for (size_t i = first; i <= config->input_count; i++) {
		struct address *address = address_at(config, i);

		if (address && !address_to_endpoint(address, &address->local))
			lookup->names[lookup->count++] = (struct name){address, *address};
	}
	agent->lookup = lookup->count ? blocking_job_start(&agent->loop, &ops, lookup) : NULL;
	if (!agent->lookup)
		free(lookup);
}

void listen_names_copy(struct config *to, struct config *from)
{
	for (size_t i = 0; i <= to->input_count; i++) {
		struct address *address = address_at(to, i);
		const struct address *known = address_at(from, i);

		if (address && known)
			*address = *known;
	}
}
