/* RFC 3164's "TIME HOST TAG[PID]: ", and what devices make of it. A part that could be more than
 * one thing stays in the text. */
#include "core/wire/syslog_header.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

enum { LONGEST_HOST = 255, LONGEST_TAG = 128, LONGEST_HEADER = 512 };

struct str syslog_take_name(struct str *text, const char *enders)
{
	size_t len = 0;

	while (len < text->len && isgraph((unsigned char)text->ptr[len]) &&
	       !strchr(enders, text->ptr[len]))
		len++;
	struct str name = str_head(*text, len);
	*text = str_skip(*text, len);
	return name;
}

static bool consists_of(struct str word, int (*belongs)(int))
{
	return str_take_while(&word, belongs).len > 0 && word.len == 0;
}

static int is_in_host_name(int byte)
{
	return isalnum(byte) || byte == '.' || byte == '_' || byte == '-';
}

static bool is_ipv6(struct str word)
{
	char terminated[INET6_ADDRSTRLEN] = {0};
	struct in6_addr parsed;
	struct str address;

	if ((str_cut(&word, '%', &address) && !consists_of(word, is_in_host_name)) ||
	    address.len >= sizeof(terminated))
		return false;
	memcpy(terminated, address.ptr, address.len);
	return inet_pton(AF_INET6, terminated, &parsed) == 1;
}

static bool is_host(struct str word)
{
	if (word.len == 0 || word.len > LONGEST_HOST)
		return false;
	return consists_of(word, is_in_host_name) ? isalnum((unsigned char)word.ptr[word.len - 1])
						  : is_ipv6(word);
}

/* Local senders leave the host out; the tag that stands in its place ends in a colon. */
static void take_host(struct str *text, struct syslog_header *header)
{
	struct str rest = *text;
	struct str word = syslog_take_name(&rest, "");

	if (is_host(word) && str_take_char(&rest, ' ') &&
	    !str_starts_with(*text, STR("last message repeated "))) {
		header->host = word;
		*text = rest;
	}
}

/* A counter, the start of a CEF record, a pair, and the chain of a MikroTik firewall's entry. */
static bool only_looks_like_tag(struct str name, struct str rest)
{
	return consists_of(name, isdigit) || str_equal(name, STR("CEF")) ||
	       str_find(name, STR("=")) ||
	       (str_starts_with(rest, STR("in:")) &&
		str_find(str_head(rest, LONGEST_TAG), STR(" out:")));
}

/* "name: ", "name[123]:" or "name[123] ". A word with neither mark is part of the text, and so is
 * Huawei's "%%01SHELL/5/LOGIN(l)[12]:", whose number is no process's. */
static void take_tag(struct str *text, struct syslog_header *header)
{
	struct str rest = *text;
	struct str name = syslog_take_name(&rest, ":[{\"");
	struct str process_id = STR_NONE;

	if (name.len == 0 || name.len > LONGEST_TAG)
		return;
	if (str_take(&rest, STR("["))) {
		process_id = syslog_take_name(&rest, "]");
		if (process_id.len > LONGEST_TAG || !str_take(&rest, STR("]")))
			return;
	}
	bool has_colon = str_take(&rest, STR(":"));
	bool has_space = rest.len == 0 || str_take(&rest, STR(" "));
	if (has_colon + has_space + (process_id.len > 0) < 2 || str_starts_with(name, STR("%%")) ||
	    (process_id.len == 0 && only_looks_like_tag(name, rest)))
		return;
	header->app = name;
	header->process_id = process_id;
	*text = rest;
}

/* Junos puts two spaces before the host, and others leave its place empty. Only a tag tells. */
static void take_host_and_tag(struct str *text, struct syslog_header *header)
{
	struct syslog_header tried = *header;
	struct str rest = *text;
	bool is_padded = str_take_char(&rest, ' ');

	take_host(&rest, &tried);
	take_tag(&rest, &tried);
	if (!is_padded || tried.app.len > 0) {
		*header = tried;
		*text = rest;
	}
}

/* Cisco numbers its messages, as in "52: Jan  2 ...". */
static bool take_counter(struct str *text, struct str *counter)
{
	struct str rest = *text;
	struct str digits = str_take_while(&rest, isdigit);

	if (digits.len == 0 || digits.len > 18 || !str_take(&rest, STR(": ")))
		return false;
	*counter = digits;
	*text = rest;
	return true;
}

static bool take_time(struct str *text, const struct zone *zone, struct syslog_header *header)
{
	enum syslog_time result = syslog_take_time(text, zone, &header->time_ns);

	header->has_ambiguous_time = result == SYSLOG_TIME_AMBIGUOUS;
	header->has_time |= result == SYSLOG_TIME_TAKEN;
	return result == SYSLOG_TIME_TAKEN;
}

/* Cisco's "%SYS-5-CONFIG_I:" and "%ASA-session-6-302013:", or Huawei's "%%01". */
static bool starts_with_mnemonic(struct str text)
{
	struct str name = syslog_take_name(&text, ":");
	struct str part;

	if (!str_take_char(&name, '%'))
		return false;
	if (str_take_char(&name, '%'))
		return str_take_while(&name, isdigit).len == 2;
	while (str_cut(&name, '-', &part))
		if (part.len == 1 && isdigit((unsigned char)part.ptr[0]))
			return true;
	return false;
}

/* "00:01:02: " or "3w2d: ", which a router sends in place of the time if it is told to. */
static bool starts_with_uptime(struct str text)
{
	for (int unit = 0; unit < 2; unit++) {
		if (str_take_while(&text, isdigit).len == 0 || text.len == 0 ||
		    !strchr("ywdh:", text.ptr[0]))
			return false;
		text = str_skip(text, 1);
	}
	str_take_while(&text, isdigit);
	return str_take(&text, STR(": ")) && starts_with_mnemonic(text);
}

/* "name: ", "name : " or "name ". */
static bool take_device_name(struct str *text, struct str *name)
{
	struct str rest = *text;
	struct str word = syslog_take_name(&rest, "");

	if (!is_host(word) && str_ends_with(word, STR(":")))
		word.len--;
	if (!is_host(word) || consists_of(word, isdigit) || str_take_while(&rest, isblank).len == 0)
		return false;
	str_take(&rest, STR(": "));
	*name = word;
	*text = rest;
	return true;
}

static bool starts_with_time(struct str text, const struct zone *zone, int64_t now_ns)
{
	return syslog_take_time(&text, zone, &now_ns) != SYSLOG_TIME_NONE;
}

/* A router's zone may have any name, as in "03:04:05 Berlin: %SYS-5-CONFIG_I". */
static bool has_time_in_named_zone(struct str text, const struct zone *zone, int64_t now_ns)
{
	struct str name;

	return syslog_take_time(&text, zone, &now_ns) == SYSLOG_TIME_TAKEN &&
	       take_device_name(&text, &name) && starts_with_mnemonic(text);
}

/* Settings put any of these before the mnemonic. False unless the text is of that kind.
 *
 *	IOS, NX-OS	COUNTER: NAME: SEQUENCE: TIME:
 *	ASA		TIME NAME : */
static bool take_before_mnemonic(struct str *text, const struct zone *zone,
				 struct syslog_header *header)
{
	if (str_take_char(text, ':'))
		str_take_char(text, ' ');
	take_counter(text, &header->message_id);
	if (!starts_with_uptime(*text) && !starts_with_time(*text, zone, header->time_ns))
		take_device_name(text, &header->host);
	take_counter(text, &header->sequence);
	if (starts_with_uptime(*text))
		return true;

	bool is_router = header->message_id.len > 0 || header->host.len > 0;
	if (is_router && has_time_in_named_zone(*text, zone, header->time_ns))
		header->has_ambiguous_time = true;
	else if (take_time(text, zone, header) && !is_router && !str_take(text, STR(": ")))
		take_device_name(text, &header->host);
	if (header->has_ambiguous_time)
		return str_find(str_head(*text, LONGEST_TAG), STR(": %")) != NULL;
	if (!starts_with_mnemonic(*text))
		return false;
	take_tag(text, header);
	return true;
}

/* The value of the first pair with the key. Pairs end at a space or, in Fortinet's CSV, a comma. */
static struct str find_pair(struct str text, const char *key)
{
	struct str name;
	struct str value;

	while (str_cut(&text, '=', &name)) {
		if (!str_take_char(&text, '"'))
			value = syslog_take_name(&text, ",");
		else if (!str_cut(&text, '"', &value))
			break;
		if (text.len == 0 || (text.ptr[0] != ' ' && text.ptr[0] != ','))
			break; /* cut short, or an escaped quote */
		if (str_equal(name, str_from(key)))
			return value;
		text = str_skip(text, 1);
	}
	return STR("");
}

/* Fortinet and Sophos send only pairs, of which the first say when and where. All stay in the text.
 */
static void read_pairs(struct str text, const struct zone *zone, struct syslog_header *header)
{
	struct str host = find_pair(text, "devname");
	struct str date = find_pair(text, "date");
	struct str whole = find_pair(text, "timestamp");
	struct str epoch = find_pair(text, "eventtime");
	char joined[LONGEST_HEADER];

	if (is_host(host))
		header->host = host;
	header->has_time = date.len > 0 && syslog_take_epoch(&epoch, &header->time_ns);
	if (header->has_time)
		return;
	if (date.len > 0) {
		snprintf(joined, sizeof(joined), "%.*s %.*s%.*s%.*s", STR_ARG(date),
			 STR_ARG(find_pair(text, "time")), STR_ARG(find_pair(text, "tz")),
			 STR_ARG(find_pair(text, "timezone")));
		whole = str_trim(str_from(joined));
	}

	int64_t time_ns = header->time_ns;
	header->has_time =
		syslog_take_time(&whole, zone, &time_ns) == SYSLOG_TIME_TAKEN && whole.len == 0;
	if (header->has_time)
		header->time_ns = time_ns;
	else
		header->has_ambiguous_time = whole.len > 0;
}

static bool starts_with_device_pair(struct str text)
{
	static const char *const keys[] = {
		"date=", "devname=", "device=", "device_name=", "logver="};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (str_starts_with(text, str_from(keys[i])))
			return true;
	return false;
}

void syslog_take_rfc3164(struct str *text, const struct zone *zone, bool has_priority,
			 struct syslog_header *header)
{
	if (has_priority)
		str_take_char(text, ' ');

	struct str start = str_head(*text, LONGEST_HEADER);
	struct syslog_header tried = *header;
	struct str rest = *text;
	if (has_priority && starts_with_device_pair(start)) {
		read_pairs(start, zone, header);
		return;
	}
	if (str_find(start, STR("%")) && take_before_mnemonic(&rest, zone, &tried)) {
		*header = tried;
		*text = rest;
		return;
	}

	struct str counter = STR_NONE;
	rest = *text;
	take_counter(&rest, &counter);
	if (take_time(&rest, zone, header)) {
		header->message_id = counter;
		*text = rest;
		take_host_and_tag(text, header);
	} else if (has_priority) {
		take_tag(text, header);
	}
}

bool syslog_take_meraki(struct str *text, struct syslog_header *header)
{
	struct str rest = *text;
	int64_t time_ns;

	if (!str_take(&rest, STR("1 ")) || !syslog_take_epoch(&rest, &time_ns) ||
	    !str_take_char(&rest, ' '))
		return false;
	header->time_ns = time_ns;
	header->has_time = true;
	*text = rest;
	take_host(text, header);
	return true;
}
