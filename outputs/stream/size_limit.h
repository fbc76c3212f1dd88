/* Receivers on a stream answer an event that is too long by closing the connection, or cut it in
 * silence. An operator who states their limit spares the search for that event, and the loss. */
#pragma once

#include "core/base/units.h"
#include "outputs/output.h"

#define SIZE_LIMIT_SETTING(owner, member, default_text)                                           \
	SETTING("max_message_bytes", as_size, owner, member, default_text,                        \
		"The longest event, once encoded, that the receiver takes. A longer one becomes " \
		"a dead letter. 0 is no limit.")

/* Rejects an event of `size` bytes unless it is within the limit. */
static inline bool size_limit_admits(struct shipment *shipment, size_t index, size_t size,
				     uint64_t limit)
{
	if (limit == 0 || size <= limit)
		return true;
	shipment_judge(shipment, index, VERDICT_REJECTED,
		       str_from(arena_printf(&shipment->arena,
					     "the event has %s, and max_message_bytes is %s",
					     units_size(size).text, units_size(limit).text)));
	return false;
}
