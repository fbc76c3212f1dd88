/* What `pause` and `resume` have asked for, as kept in the spool: a list of rules, of which the
 * last that covers an output and a class decides.
 *
 * A pause with an end is timed by the machine's uptime, which no change of the clock affects. Only
 * across a reboot does the spool's believed time count too, which can shorten a pause but never
 * lengthen it.
 */
#pragma once

#include "core/base/array.h"
#include "spool/spool.h"

/* The key of the spool's value. */
#define PAUSES_KEY "pauses"

#define LONGEST_PAUSE_MS (UINT64_C(366) * 24 * 3600 * 1000)

struct pause {
	char *output_id; /* NULL for all, as is the next */
	char *class_name;
	bool is_exception; /* a `resume` of a part of what an earlier rule pauses */
	int64_t since_ns;
	int64_t until_ns; /* in believed time, or 0 if it has no end; the rest is for those that
			     have */
	uint64_t boot_id;
	uint64_t counted_ms; /* the uptime at which `left_ms` was left */
	uint64_t left_ms;
	bool has_rebooted;
};

/* A zeroed one is empty. */
struct pauses {
	ARRAY(struct pause) rules;
	uint64_t wait_ms; /* after how long pauses_load is due again, or NEVER */
};

/* Both replace what `pauses` held. Decoding leaves out what has ended. Loading takes that out of
 * the spool too, on record, and keeps count of the time across reboots. */
void pauses_decode(struct pauses *pauses, struct str value, const struct spool_time *now);
void pauses_load(struct pauses *pauses, struct spool *spool);

void pauses_encode(const struct pauses *pauses, struct buf *out);
void pauses_save(const struct pauses *pauses, struct spool *spool);
void pauses_free(struct pauses *pauses);

/* `length_ms` is NEVER for a pause without an end. It replaces one of the same output and class. */
int pauses_add(struct pauses *pauses, const char *output_id, const char *class_name,
	       uint64_t length_ms, const struct spool_time *now, struct err *err);

/* -EALREADY if none of that was paused. */
int pauses_resume(struct pauses *pauses, const char *output_id, const char *class_name,
		  const struct spool_time *now, struct err *err);

/* As if each `pause` and `resume` that named one output had named the other too, for that class or,
 * with NULL, for all. */
int pauses_pass_on(struct pauses *pauses, const char *from_id, const char *to_id,
		   const char *class_name, struct err *err);

bool pauses_cover(const struct pauses *pauses, const char *output_id, const char *class_name);

/* Adds "pauses" to a status document that has its outputs, from the spool's value. */
void pauses_report(struct str value, const struct spool_time *now, cJSON *status);
