/* Private to the uploader: its state, and what its steps are made of. A step starts one request or
 * job, whose result either ends the shipment or is noted before the next step is chosen. */
#pragma once

#include "core/net/s3_client.h"
#include "core/net/s3_listing.h"
#include "outputs/s3/chain.h"
#include "outputs/s3/unstored.h"
#include "outputs/s3/upload.h"

typedef void (*step_fn)(struct uploader *uploader);
typedef void (*reply_fn)(struct uploader *uploader, const struct s3_reply *reply);

/* One writer's objects are searched for the shipment's events from the newest back. */
struct search {
	uint8_t writer[WRITER_ID_SIZE];
	uint64_t end_number; /* of the chain, when the search last began */
	uint64_t done_to;    /* this one and those before it need no more searching */
	uint64_t next;
};

/* What is known of one shipment. */
struct upload {
	struct shipment *shipment;
	const char *class_name;
	const char *folder;
	uint64_t retain_ms;
	const char *position_key;
	struct position position;
	struct unstored unstored;
	struct chain *chain; /* of the writer in hand */
	struct s3_listing listing;
	struct search search;
	bool is_key_taken;    /* the last upload was refused for that */
	int64_t key_shift_ns; /* steps past keys that strangers have taken */
	uint64_t commit_deadline_ms;

	/* The object in hand, which was made or downloaded. */
	struct buf object;
	struct s3_body body;
	struct object_summary summary;
	const char *signature;
	bool is_ours;
	int64_t retain_until_ns;

	struct manifest manifest;
	struct buf manifest_bytes;
	uint64_t gap_count; /* the spool's, when the manifest was made */
};

struct uploader {
	const struct s3_output *config;
	struct transport_context *context;
	upload_done_fn done;
	void (*closed)(void *owner); /* set once it is closing */
	void *owner;
	struct arena arena;
	struct signing_key *key; /* or NULL */
	struct s3_client *client;
	bool is_bucket_checked;
	struct chain *chains;
	struct upload upload;

	step_fn choose_step; /* looks at what is known, and starts the one that is due */
	uv_timer_t *step_timer;
	step_fn step;	  /* when the timer runs out, or the job is done */
	step_fn work;	  /* of the job under way, or NULL */
	reply_fn replied; /* to the request under way */
};

struct arena *step_arena(struct uploader *uploader); /* the shipment's */
void step_save_position(const struct uploader *uploader);
const char *step_manifest_key(struct uploader *uploader,
			      uint64_t number); /* in the chain in hand */

/* Ends the shipment unless the reply is a page of the listing. */
bool step_read_page(struct uploader *uploader, const struct s3_reply *reply);

/* Each of the following is the last thing that its caller does. */

void step_ask(struct uploader *uploader, const struct s3_request *request, reply_fn replied);
void step_ask_for_page(struct uploader *uploader, reply_fn replied);
void step_download(struct uploader *uploader, const struct object_id *id, int64_t key_time_ns,
		   reply_fn replied);

/* Until it is done, `work` has the upload to itself. */
void step_off_loop(struct uploader *uploader, step_fn work, step_fn then);
void step_after(struct uploader *uploader, step_fn step, uint64_t delay_ms);
void step_done(struct uploader *uploader);

void step_finish(struct uploader *uploader, enum verdict verdict, const char *reason);
void step_fail(struct uploader *uploader, const char *doing, const char *reason); /* for now */

/* For opening and closing. */
void uploader_on_reply(void *owner, const struct s3_reply *reply);
void uploader_release(struct uploader *uploader);
