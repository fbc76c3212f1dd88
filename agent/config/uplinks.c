#include "agent/config/uplinks.h"

#include "core/base/units.h"
#include "core/config/suggest.h"

#include <stdio.h>

struct written_uplink {
	struct uplink_config uplink;
	struct conf_node *reserves;
};

const struct setting uplink_settings[] = {
	SETTING("bandwidth", as_rate, struct written_uplink, uplink.bandwidth, NULL,
		"The most bytes a second that its outputs send together, such as 64KiB/s.",
		.min = 1),
	SETTING("budget", as_budget, struct written_uplink, uplink.budget, NULL,
		"The most bytes that they send and receive in a day or a month (UTC), such as "
		"50MB/day or 2GB/month. When they are spent, events wait."),
	SETTING("renews_on", as_count, struct written_uplink, uplink.budget.renews_on, NULL,
		"The day on which a monthly budget renews; by default 1. A month without that day "
		"renews on its last.",
		.min = 1, .max = 31),
	SETTING("reserve", as_section, struct written_uplink, reserves, NULL,
		"The last part of the budget, kept for a class and higher ones, such as {alarm: "
		"5MB}."),
	SETTINGS_END,
};

static int load_reserves(struct uplink_config *uplink, const struct config *config,
			 struct conf_node *section, struct err *err)
{
	static const struct setting size = {.kind = &as_size};
	uint64_t unreserved = uplink->budget.bytes;

	if (section->kind != CONF_MAP)
		return conf_error(section, err,
				  "expected classes with sizes, such as {alarm: 5MB}");
	if (uplink->budget.bytes == 0)
		return conf_error(section, err,
				  "a reserve is a part of a budget; set `budget` too");
	CONF_EACH (node, section) {
		uint8_t class_index;
		uint64_t bytes;

		if (class_names_find(&config->routing.class_names, node->key, node, &class_index,
				     err) != 0 ||
		    as_size.parse(&size, node, &bytes, err) != 0)
			return -EINVAL;
		if (bytes >= unreserved)
			return conf_error(node, err,
					  "the reserves must leave some of the budget of %s",
					  units_size(uplink->budget.bytes).text);
		unreserved -= bytes;

		/* Keys differ and each is a class, so there is room. */
		struct budget_reserve *reserve = &uplink->reserves[uplink->reserve_count++];
		snprintf(reserve->class_name, sizeof(reserve->class_name), "%s", node->key);
		reserve->bytes = bytes;
	}
	return 0;
}

static int load_uplink(struct uplink_config *uplink, const struct config *config,
		       struct conf_node *node, struct err *err)
{
	struct written_uplink written = {0};
	size_t length = strlen(node->key);

	if (length == 0 || length > LONGEST_UPLINK_NAME ||
	    strspn(node->key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") !=
		    length)
		return conf_error(node, err, "an uplink's name is 1 to %d letters, digits, _ or -",
				  LONGEST_UPLINK_NAME);
	int rc = settings_load(node, uplink_settings, &written, err);
	if (rc != 0)
		return rc;
	*uplink = written.uplink;
	memcpy(uplink->name, node->key, length);
	if (uplink->budget.renews_on && uplink->budget.unit != BUDGET_MONTH)
		return conf_error(conf_at(node, "renews_on"), err,
				  "this is for a monthly budget, such as `budget: 2GB/month`");
	return written.reserves ? load_reserves(uplink, config, written.reserves, err) : 0;
}

static int check_member(const struct config *config, const struct configured_output *output,
			struct err *err)
{
	const struct consumer_config *own = &output->destination.config;
	const struct conf_node *node = output->component.node;
	struct suggestion suggestion = {.typed = own->uplink};

	if (own->bandwidth || own->budget.bytes)
		return conf_error(conf_at(node, own->bandwidth ? "bandwidth" : "budget"), err,
				  "an output with an uplink has no limits of its own; set this on "
				  "the uplink");
	if (*output->destination.uplink.name)
		return 0;
	CONF_EACH (known, config->uplink_section)
		suggest_consider(&suggestion, known->key);
	return suggest_error(&suggestion, conf_at(node, "uplink"), "uplink", err);
}

int uplinks_load(struct config *config, struct err *err)
{
	struct configured_output *end = config->outputs + config->output_count;
	int rc = 0;

	if (config->uplink_section && config->uplink_section->kind != CONF_MAP)
		return conf_error(
			config->uplink_section, err,
			"expected names with settings, such as cell: {budget: 50MB/month}");
	CONF_EACH (node, config->uplink_section) {
		struct uplink_config uplink;

		rc = load_uplink(&uplink, config, node, err);
		if (rc != 0)
			return rc;
		for (struct configured_output *output = config->outputs; output < end; output++) {
			const char *name = output->destination.config.uplink;

			if (name && strcmp(name, node->key) == 0)
				output->destination.uplink = uplink;
		}
	}
	for (struct configured_output *output = config->outputs; rc == 0 && output < end;
	     output++) {
		struct destination *destination = &output->destination;

		if (destination->config.uplink) {
			rc = check_member(config, output, err);
			continue;
		}
		destination->uplink =
			(struct uplink_config){.is_own = true,
					       .bandwidth = destination->config.bandwidth,
					       .budget = destination->config.budget};
		snprintf(destination->uplink.name, sizeof(destination->uplink.name), "%s",
			 destination->id);
	}
	return rc;
}
