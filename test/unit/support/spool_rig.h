/* A real spool in a temporary folder, with its own loop, driven step by step.
 * Event n has the time n and the message rig_message(n). */
#pragma once

#include "core/base/buf.h"
#include "spool/manage.h"
#include "spool/view.h"

struct rig {
	char folder[64];
	char path[80];
	struct spool_config config;
	struct spool_listener listener;
	uv_loop_t loop;
	struct spool *spool;
	uint64_t committed;
	struct err failure;  /* empty if there was none */
	uint8_t class_index; /* of the events that are appended */
	size_t noise;	     /* random bytes in each message */
};

/* As cmocka fixtures. The spool is not open yet, and has the smallest quota. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* With the outputs "a" and "b", both required. */
void rig_open(struct rig *rig);
void rig_close(struct rig *rig);

/* Reopens the spool as a crash now would leave it. */
void rig_crash(struct rig *rig);

void rig_message(const struct rig *rig, uint64_t number, struct buf *message);
void rig_append(struct rig *rig, uint64_t first, uint64_t count, uint64_t outputs);

/* Runs the loop until all that is staged is on disk. */
void rig_commit(struct rig *rig);

/* Runs the loop until the job has succeeded, and returns its count. */
uint64_t rig_finish_job(struct rig *rig);

/* Checks that a page is in order and its messages are whole. */
void rig_check_page(const struct rig *rig, const struct spool_page *page);

/* Reads, checks and acknowledges all that the output is owed. Returns how many events that was. */
uint64_t rig_deliver(struct rig *rig, const char *output_id);

/* A number from the status: of the spool if output_id is NULL. */
uint64_t rig_status(struct rig *rig, const char *output_id, const char *name);

uint64_t rig_allocated(const struct rig *rig);

/* What `verify` finds. */
size_t rig_count_faults(const struct rig *rig);
void rig_assert_sound(const struct rig *rig);

void rig_copy_folder(const char *from, const char *to);
void rig_remove_folder(const char *path);
