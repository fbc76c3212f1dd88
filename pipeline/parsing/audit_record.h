/* One line of the Linux audit log:
 *
 *	[node=NAME ]type=TYPE msg=audit(SECONDS:SEQUENCE): PAIRS[ msg='PAIRS'][<0x1d>PAIRS]
 *
 * The kernel writes the first pairs, a program those in msg, and auditd the last, which have keys
 * in capitals and give the names that numbers stand for. */
#pragma once

#include "core/base/err.h"
#include "core/event/value.h"

/* The kernel ends a record at 8,970 bytes, which hold about half as many. */
enum { AUDIT_MAX_PAIRS = 2000 };

/* Its text borrows from the line or lives in the arena. */
struct audit_record {
	struct str node; /* may be empty */
	struct str type;
	int64_t time_ns;
	int64_t sequence;

	/* An object of decoded text, without the values that stand for none. Of a key that comes
	 * twice the first counts, so a program cannot replace what the kernel says of it. */
	struct value pairs;

	/* Of an EXECVE record, a list of text in place of the pairs a0, a1 and so on. */
	struct value arguments;
};

int audit_record_parse(struct audit_record *record, struct arena *arena, struct str line,
		       struct err *err);
