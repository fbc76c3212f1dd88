/* The boundary between a program and the library: errors, structs that grow, and calls each way. */
#pragma once

#include "core/base/instance.h"
#include "inputs/program/queue.h"
#include "library/holdfast.h"

/* Makes the sentence this thread's holdfast_error(), unless the code is 0 or more. Returns it. */
int call_result(int code, const struct err *err);

/* Does a public function's work, as instance_run does, and returns as call_result does. So a want
 * of memory fails this call alone, and never jumps across the program's frames. */
int call_in(struct instance *instance, instance_work_fn work, void *data);

/* Around a call of one of the program's functions. The second passes on its result, and for a
 * negative one gives the reason. */
void call_out_begin(void);
int call_out_end(int rc, struct err *err);

/* Copies a struct that begins with its size, from a program built for any release. What the
 * program's lacks is zeroed. Whatever this library does not know must be zero. */
int call_read_struct(void *ours, size_t our_size, size_t first_size, const void *given,
		     const char *name, struct err *err);

/* `last` is the struct's last member in the first release. */
#define CALL_READ_STRUCT(ours, given, tag, last, err) \
	call_read_struct(ours, sizeof(struct tag),    \
			 offsetof(struct tag, last) + sizeof((ours)->last), given, #tag, err)

/* `given` may be NULL. */
int call_read_options(struct holdfast_options *options, const struct holdfast_options *given,
		      struct err *err);

/* The entry borrows from the event. */
int call_read_event(struct queue_entry *entry, const struct holdfast_event *given, struct err *err);

/* -ENOTSUP for a flag that is not among the known. */
int call_check_flags(unsigned long flags, unsigned long known, struct err *err);
