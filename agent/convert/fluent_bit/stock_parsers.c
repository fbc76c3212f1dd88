#include "agent/convert/fluent_bit/stock_parsers.h"

#define PARSER(name, format) "[PARSER]\nName " name "\nFormat " format "\n"
#define REGEX(name, regex) PARSER(name, "regex") "Regex " regex "\n"

#define WEB_TIME "Time_Format %d/%b/%Y:%H:%M:%S %z\n"
#define KEPT_TIME(format) "Time_Keep On\nTime_Format " format "\n"
#define ISO_TIME "%Y-%m-%dT%H:%M:%S.%L"

#define AS(key, regex) "(?<" key ">" regex ")"
#define WORD(key) AS(key, "[^ ]*")
#define FULL_WORD(key) AS(key, "[^ ]+")
#define QUOTED(key) "\"" AS(key, "[^\"]*") "\""
#define QUOTED_WORD(key) "\"" WORD(key) "\""
#define BRACKETED(key) "\\[" AS(key, "[^\\]]*") "\\]"

#define METHOD_AND_PATH AS("method", "\\S+") "(?: +" AS("path", "[^\"]*?") "(?: +\\S*)?)?"
#define REQUEST_AND_REPLY \
	BRACKETED("time") " \"" METHOD_AND_PATH "\" " WORD("code") " " WORD("size")
#define BROWSER " " QUOTED("referer") " " QUOTED("agent")
#define APACHE_CLIENT "^" WORD("host") " [^ ]* " WORD("user") " "

#define BSD_HEADER "^<" AS("pri", "\\d+") ">" AS("time", "[^ ]* {1,2}[^ ]* [^ ]*") " "
#define BSD_TEXT                 \
	AS("ident", "[\\w/.-]*") \
	"(?:\\[" AS("pid", "\\d+") "\\])?(?:[^:]*:)? *" AS("message", ".*") "$"

/* clang-format off */
const char stock_parsers[] =
	PARSER("json", "json") WEB_TIME
	PARSER("docker", "json") KEPT_TIME(ISO_TIME)
	PARSER("logfmt", "logfmt")

	REGEX("cri", "^" FULL_WORD("time") " " AS("stream", "std(?:out|err)") " " WORD("logtag") " "
		AS("message", ".*") "$") KEPT_TIME(ISO_TIME "%z")
	REGEX("docker-daemon", "time=" QUOTED_WORD("time") " level=" WORD("level")
		" msg=\"" AS("msg", "[^ ].*") "\"") KEPT_TIME(ISO_TIME)

	REGEX("apache", APACHE_CLIENT REQUEST_AND_REPLY "(?:" BROWSER ")?$") WEB_TIME
	REGEX("apache2", APACHE_CLIENT BRACKETED("time")
		" \"" AS("method", "\\S+") "(?: +" WORD("path") " +\\S*)?\" " WORD("code") " "
		WORD("size") "(?: " QUOTED("referer") " \"" AS("agent", ".*") "\")?$") WEB_TIME
	REGEX("apache_error", "^\\[[^ ]* " AS("time", "[^\\]]*") "\\] " BRACKETED("level")
		"(?: \\[pid " AS("pid", "[^\\]]*") "\\])?(?: \\[client " AS("client", "[^\\]]*") "\\])? "
		AS("message", ".*") "$")
	REGEX("nginx", "^" WORD("remote") " " WORD("host") " " WORD("user") " " REQUEST_AND_REPLY
		BROWSER) WEB_TIME
	REGEX("k8s-nginx-ingress", "^" WORD("host") " - " WORD("user") " " REQUEST_AND_REPLY BROWSER
		" " WORD("request_length") " " WORD("request_time")
		" \\[" WORD("proxy_upstream_name") "\\] "
		"(?:\\[" WORD("proxy_alternative_upstream_name") "\\] )?" WORD("upstream_addr") " "
		WORD("upstream_response_length") " " WORD("upstream_response_time") " "
		WORD("upstream_status") " " WORD("reg_id") ".*$") WEB_TIME
	REGEX("envoy", "^" BRACKETED("start_time") " \"" METHOD_AND_PATH " " AS("protocol", "\\S+")
		"\" " WORD("code") " " WORD("response_flags") " " WORD("bytes_received") " "
		WORD("bytes_sent") " " WORD("duration") " " WORD("x_envoy_upstream_service_time") " "
		QUOTED_WORD("x_forwarded_for") " " QUOTED("user_agent") " " QUOTED("request_id") " "
		QUOTED_WORD("authority") " " QUOTED_WORD("upstream_host"))
		KEPT_TIME(ISO_TIME "%z") "Time_Key start_time\n"

	REGEX("syslog-rfc3164", BSD_HEADER WORD("host") " " BSD_TEXT) KEPT_TIME("%b %d %H:%M:%S")
	REGEX("syslog-rfc3164-local", BSD_HEADER BSD_TEXT) KEPT_TIME("%b %d %H:%M:%S")
	REGEX("syslog-rfc5424", "^<" AS("pri", "\\d{1,5}") ">1 " FULL_WORD("time") " "
		FULL_WORD("host") " " FULL_WORD("ident") " " AS("pid", "[\\d-]+") " " FULL_WORD("msgid")
		" " AS("extradata", "\\[.*?\\]|-") " " AS("message", ".+") "$")
		KEPT_TIME(ISO_TIME "%z");
/* clang-format on */
