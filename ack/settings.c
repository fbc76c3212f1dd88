/* The settings that every output has. */
#include "ack/consumer.h"

#define COMMON(key, as, member, ...) SETTING(key, as, struct consumer_config, member, __VA_ARGS__)

const struct setting consumer_settings[] = {
	COMMON("required", as_bool, required, "true",
	       "Whether a full spool pauses intake for this output. If not, the output loses its "
	       "oldest events instead, as a recorded gap."),
	COMMON("timeout", as_duration, timeout_ms, "30s",
	       "Give up an attempt after this long without progress. A slow transfer that keeps "
	       "moving may take longer.",
	       .min = 1),
	COMMON("backoff.init", as_duration, backoff_init_ms, "1s",
	       "The longest wait after a first failure. It doubles with each further one, and up "
	       "to "
	       "half of it is left out at random.",
	       .min = 1, .max = 24 * 3600 * 1000),
	COMMON("backoff.max", as_duration, backoff_max_ms, "10s",
	       "Where that doubling ends, unless failures would eat a budget. Attempts never end.",
	       .min = 1, .max = 24 * 3600 * 1000),
	COMMON("loadbalance", as_bool, loadbalance, "false",
	       "Send to all hosts at once, which gives up order. Otherwise one host is used until "
	       "it fails."),
	COMMON("window", as_count, window, NULL,
	       "Batches in flight to one host. The default depends on the type and keeps events in "
	       "order; over HTTP, more than 1 does not.",
	       .min = 1, .max = 64),
	COMMON("bulk_max_size", as_count, batch_events, NULL,
	       "The most events in a batch. The default depends on the type.", .min = 1,
	       .max = 1000 * 1000),
	COMMON("batch.max_bytes", as_size, batch_bytes, NULL,
	       "The most bytes in a batch, roughly as uncompressed JSON. A larger event goes "
	       "alone. "
	       "The default depends on the type.",
	       .min = KIB, .max = 32 * MIB),
	COMMON("batch.max_wait", as_duration, max_wait_ms, "0s",
	       "Let events gather in the spool for up to this long, or until bulk_max_size of them "
	       "wait. Classes of priority 0 or 1 never wait."),
	COMMON("overlap", as_duration, overlap_ms, "1s",
	       "For protocols without acknowledgements: when a connection ends, send again what "
	       "arrived within this time before."),
	COMMON("uplink", as_text, uplink, NULL,
	       "The entry of `uplinks` whose bandwidth and budget it shares, in place of its own."),
	COMMON("bandwidth", as_rate, bandwidth, NULL,
	       "The most bytes a second on the wire, retries included, such as 64KiB/s.", .min = 1),
	COMMON("budget", as_budget, budget, NULL,
	       "The most bytes to send and receive in a calendar day or month (UTC), such as "
	       "50MB/day or 2GB/month. When they are spent, events wait."),
	SETTINGS_END,
};

struct consumer_config destination_config(const struct destination *destination)
{
	const struct output_type *type = destination->type;
	struct consumer_config config = destination->config;

	if (config.window == 0)
		config.window = MAX(type->window, 1);
	if (config.batch_events == 0)
		config.batch_events = type->batch_events ? type->batch_events : 2048;
	if (config.batch_bytes == 0)
		config.batch_bytes = type->batch_bytes ? type->batch_bytes : MIB;
	config.backoff_max_ms = MAX(config.backoff_max_ms, config.backoff_init_ms);
	return config;
}
