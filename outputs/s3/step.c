#include "outputs/s3/step.h"

#include "core/base/blocking_job.h"

/* Of a download: more than any batch makes. */
#define LARGEST_OBJECT (128 * MIB)

struct arena *step_arena(struct uploader *uploader)
{
	return &uploader->upload.shipment->arena;
}

void step_finish(struct uploader *uploader, enum verdict verdict, const char *reason)
{
	struct upload *upload = &uploader->upload;

	if (verdict != VERDICT_DELIVERED && upload->chain)
		upload->chain->is_listed = false;
	s3_listing_free(&upload->listing);
	buf_free(&upload->object);
	buf_free(&upload->manifest_bytes);
	*upload = (struct upload){0};
	uploader->done(uploader->owner, verdict, reason);
}

void step_fail(struct uploader *uploader, const char *doing, const char *reason)
{
	step_finish(uploader, VERDICT_TRY_LATER,
		    arena_printf(step_arena(uploader), "%s: %s", doing, reason));
}

static void on_step_due(uv_timer_t *timer)
{
	struct uploader *uploader = timer->data;

	uploader->step(uploader);
}

void step_after(struct uploader *uploader, step_fn step, uint64_t delay_ms)
{
	uploader->step = step;
	uv_timer_start(uploader->step_timer, on_step_due, delay_ms, 0);
}

void step_done(struct uploader *uploader)
{
	step_after(uploader, uploader->choose_step, 0);
}

void uploader_on_reply(void *owner, const struct s3_reply *reply)
{
	struct uploader *uploader = owner;

	uploader->upload.shipment->retry_after_ms = reply->retry_after_ms;
	uploader->replied(uploader, reply);
}

void step_ask(struct uploader *uploader, const struct s3_request *request, reply_fn replied)
{
	struct err err;

	uploader->replied = replied;
	if (s3_client_start(uploader->client, request, &err) != 0)
		step_finish(uploader, VERDICT_TRY_LATER, err.text);
}

void uploader_release(struct uploader *uploader)
{
	void (*closed)(void *) = uploader->closed;
	void *owner = uploader->owner;

	if (uploader->upload.shipment)
		step_finish(uploader, VERDICT_TRY_LATER, "the output is stopping");
	chains_free(&uploader->chains);
	arena_free(&uploader->arena);
	free(uploader);
	closed(owner);
}

static void run_work(void *self)
{
	struct uploader *uploader = self;

	uploader->work(uploader);
}

static void on_work_done(void *self, int rc)
{
	struct uploader *uploader = self;
	struct err err;

	uploader->work = NULL;
	if (uploader->closed)
		uploader_release(uploader);
	else if (rc != 0 && blocking_job_failure(&err))
		step_finish(uploader, VERDICT_TRY_LATER, err.text);
	else
		uploader->step(uploader);
}

void step_off_loop(struct uploader *uploader, step_fn work, step_fn then)
{
	static const struct blocking_job_ops ops = {.run = run_work, .done = on_work_done};

	uploader->work = work;
	uploader->step = then;
	blocking_job_start(uploader->context->loop, &ops, uploader);
}

void step_save_position(const struct uploader *uploader)
{
	position_save(uploader->context, uploader->upload.position_key, &uploader->upload.position);
}

bool step_read_page(struct uploader *uploader, const struct s3_reply *reply)
{
	struct err err;

	if (reply->result == S3_DONE &&
	    s3_listing_read(&uploader->upload.listing, reply->body, &err) == 0)
		return true;
	step_fail(uploader, "list the bucket", reply->result == S3_DONE ? err.text : reply->reason);
	return false;
}

void step_ask_for_page(struct uploader *uploader, reply_fn replied)
{
	step_ask(uploader,
		 &(struct s3_request){.query = s3_listing_query(&uploader->upload.listing)},
		 replied);
}

const char *step_manifest_key(struct uploader *uploader, uint64_t number)
{
	struct object_id id = uploader->upload.chain->end.link.id;

	id.number = number;
	return manifest_key(step_arena(uploader), uploader->upload.folder, &id);
}

static void on_object_bytes(void *owner, struct str bytes)
{
	struct buf *object = &((struct uploader *)owner)->upload.object;

	buf_add_str(object, str_head(bytes, LARGEST_OBJECT - object->len));
}

void step_download(struct uploader *uploader, const struct object_id *id, int64_t key_time_ns,
		   reply_fn replied)
{
	uploader->upload.object.len = 0;
	step_ask(uploader,
		 &(struct s3_request){.key = object_key(step_arena(uploader),
							uploader->upload.folder, id, key_time_ns),
				      .sink = on_object_bytes},
		 replied);
}
