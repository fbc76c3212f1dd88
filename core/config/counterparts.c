#include "core/config/counterparts.h"

#include "core/base/macros.h"
#include "core/base/str.h"

#include <strings.h>

static const struct {
	const char *words;
	const char *counterparts;
} table[] = {
	{"tail in_tail", "filestream"},
	{"systemd", "journald"},
	{"docker cri", "container containers"},
	{"unix", "tcp udp"},
	{"lumberjack", "beats"},
	{"http_endpoint", "http"},
	{"in_forward out_forward secure_forward", "forward"},
	{"dummy sample generator", "stdin try"},
	{"json json_lines", "decode_json_fields ndjson"},
	{"concat detect_exceptions multiline_parser", "multiline"},
	{"regex regexp", "grok"},
	{"parser parse", "grok decode_json_fields dissect kv"},
	{"logfmt ltsv", "kv"},
	{"csv tsv", "decode_csv_fields extract_array"},
	{"apache2 apache_error", "modules grok"},
	{"date", "timestamp"},
	{"throttle", "rate_limit"},
	{"grep drop null", "drop_event"},
	{"mutate modify record_transformer record_modifier record_reformer content_modifier",
	 "add_fields drop_fields rename copy_fields convert replace lowercase uppercase"},
	{"add_field", "add_fields"},
	{"add_tag", "add_tags"},
	{"remove_field remove_keys", "drop_fields"},
	{"prune keep_keys allowlist_key", "include_fields drop_fields"},
	{"gsub", "replace"},
	{"truncate", "truncate_fields"},
	{"type_converter", "convert"},
	{"nest lift", "move_fields"},
	{"ruby script javascript", "lua"},
	{"anonymize anonymizer", "redact fingerprint"},
	{"kubernetes kubernetes_metadata", "add_kubernetes_metadata containers"},
	{"rewrite_tag_filter retag", "rewrite_tag"},
	{"match filter label relabel copy clone", "routes"},
	{"buffer storage queue pos_file sincedb", "spool"},
	{"geoip useragent", "setup"},
	{"es opensearch", "elasticsearch"},
	{"stdout", "console"},
	{"kafka2 kafka_buffered rdkafka rdkafka2", "kafka"},
	{"opentelemetry", "otlp"},
	{"remote_syslog", "syslog"},
	{"monitor_agent prometheus", "status"},
	{"exec mqtt jdbc sql mongo splunk datadog cloudwatch cloudwatch_logs stackdriver gelf "
	 "influxdb kinesis newrelic aggregate xml",
	 ""},
};

const char *counterparts_of(const char *word)
{
	size_t len = strlen(word);

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		for (struct str rest = str_from(table[i].words), known; rest.len;) {
			str_cut(&rest, ' ', &known);
			if (known.len == len && strncasecmp(known.ptr, word, len) == 0)
				return table[i].counterparts;
		}
	}
	return NULL;
}
