/* Syslog messages, and how they are told apart on a stream.
 *
 *	RFC 3164	<34>Jan  2 03:04:05 host su[123]: text
 *	RFC 5424	<34>1 2025-01-02T03:04:05.678Z host su 123 ID7 [id k="v"] text
 *
 * The header's parts are the fields under `log.syslog`, as the Elastic Common Schema has them. */
#pragma once

#include "core/base/buf.h"
#include "core/base/zone.h"
#include "core/event/event.h"

enum { SYSLOG_FACILITIES = 24, SYSLOG_SEVERITIES = 8, SYSLOG_MAX_PARAMETERS = 256 };

#define SYSLOG_TIMEZONE_HELP \
	"The zone of times that name none, as in RFC 3164: Local, UTC, +0200 or an IANA name."

/* The usual keywords, by code, then NULL. */
extern const char *const syslog_facilities[SYSLOG_FACILITIES + 1];
extern const char *const syslog_severities[SYSLOG_SEVERITIES + 1];

/* Moves the header of the event's message into its time and fields. Whatever is not understood
 * stays in the message; if that is an ambiguous time, or a header which claims to be RFC 5424, the
 * event is tagged. A time without an offset is read in `zone`, and the event's own time stands for
 * now. */
void syslog_decode(struct event *event, struct arena *arena, const struct zone *zone);

/* The same for a line that a syslog server has written. RFC 3164 has a receiver assume user.notice
 * for a message without a priority, but this one had its own, which the server left out. */
void syslog_decode_stored(struct event *event, struct arena *arena, const struct zone *zone);

/* For events that do not say. */
struct syslog_defaults {
	int facility;
	int severity;
};

/* Adds an RFC 5424 header, up to where the text begins. It is made from `log.syslog`, or else
 * from `log.level`, `host.name`, `process` and the tag. */
void syslog_add_header(struct buf *out, const struct event *event,
		       const struct syslog_defaults *defaults);

/* RFC 6587. */
enum syslog_framing { SYSLOG_COUNTED, SYSLOG_DELIMITED };

/* Moves one message out of *bytes. It is counted if it starts like "22 <", and otherwise ends at
 * LF or NUL. -EAGAIN asks for the same bytes and more; *searched, 0 at first, spares it looking
 * at them again. -EMSGSIZE comes as soon as the message is known to be longer than `limit`. */
int syslog_take_frame(struct str *bytes, size_t *searched, size_t limit, struct str *message,
		      struct err *err);

/* Takes the length that a counted frame starts with. */
bool syslog_take_count(struct str *bytes, uint64_t *count);

/* In a delimited frame, LF and NUL become #012 and #000, as syslog servers write them. */
void syslog_add_frame(struct buf *out, enum syslog_framing framing, struct str message);

/* Without the LF, CR and NUL that senders put at the end. */
struct str syslog_trim(struct str message);
