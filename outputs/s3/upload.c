#include "outputs/s3/upload.h"

#include "core/net/s3_xml.h"
#include "core/net/socket.h"
#include "outputs/s3/find.h"
#include "outputs/s3/store.h"
#include "spool/keys.h"

static void on_lock_configuration(struct uploader *uploader, const struct s3_reply *reply)
{
	struct str settings = xml_find(reply->body, "ObjectLockConfiguration");

	if (reply->result != S3_DONE &&
	    strcmp(reply->code, "ObjectLockConfigurationNotFoundError") != 0) {
		step_fail(uploader, "ask whether the bucket can lock", reply->reason);
	} else if (!str_equal(xml_find(settings, "ObjectLockEnabled"), STR("Enabled"))) {
		step_finish(uploader, VERDICT_TRY_LATER,
			    "the bucket cannot lock objects: enable Object Lock for it, or remove "
			    "object_lock from the output");
	} else {
		uploader->is_bucket_checked = true;
		step_done(uploader);
	}
}

static void on_trial_listing(struct uploader *uploader, const struct s3_reply *reply)
{
	struct err err;

	if (!step_read_page(uploader, reply))
		return;
	if (s3_client_check_clock(uploader->client, &err) != 0)
		step_finish(uploader, VERDICT_TRY_LATER, err.text);
	else
		step_finish(uploader, VERDICT_DELIVERED, NULL);
}

static void choose_step_in_chain(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	const struct pending_object *pending = &upload->position.pending;
	const struct chain *chain = upload->chain;

	if (!chain->is_listed) {
		find_manifests(uploader);
	} else if (chain->newest_number > chain->end.link.id.number) {
		find_chain_end(uploader);
	} else if (pending->id.number > chain->end.link.id.number) {
		store_pending_manifest(uploader);
	} else if (pending->id.number) {
		position_pass_pending(&upload->position, &chain->end);
		step_save_position(uploader);
		step_done(uploader);
	} else if (!find_stored_events(uploader)) {
		store_next_object(uploader);
	}
}

static void choose_step(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	const struct object_id *pending = &upload->position.pending.id;
	const struct event *first = unstored_first(&upload->unstored);

	if (uploader->config->lock_mode != LOCK_NONE && !uploader->is_bucket_checked) {
		step_ask(uploader, &(struct s3_request){.query = "object-lock="},
			 on_lock_configuration);
	} else if (upload->shipment->count == 0) {
		upload->listing.folder = uploader->config->bucket.prefix;
		step_ask_for_page(uploader, on_trial_listing);
	} else if (pending->number || first) {
		upload->chain =
			chains_find(&uploader->chains,
				    pending->number ? pending->writer : first->origin->writer,
				    &upload->position.last);
		choose_step_in_chain(uploader);
	} else {
		step_finish(uploader, VERDICT_DELIVERED, NULL);
	}
}

void uploader_start(struct uploader *uploader, struct shipment *shipment)
{
	const struct s3_output *config = uploader->config;
	struct upload *upload = &uploader->upload;
	struct arena *arena = &shipment->arena;

	upload->shipment = shipment;
	if (shipment->count) {
		upload->class_name = shipment->events->origin->class_name;
		upload->folder =
			arena_printf(arena, "%s%s/", config->bucket.prefix, upload->class_name);
		upload->retain_ms = s3_output_retain_ms(config, upload->class_name);
		upload->position_key = position_key(arena, &config->bucket, upload->class_name);
		upload->position = position_load(uploader->context, upload->position_key);
		unstored_init(&upload->unstored, arena, shipment->events, shipment->count);
	}
	step_done(uploader);
}

int uploader_open(struct uploader **opened, const struct s3_output *config,
		  struct transport_context *context, upload_done_fn done, void *owner,
		  struct err *err)
{
	struct uploader *uploader = mem_alloc(sizeof(*uploader));
	const struct s3_client_options options = {.config = &config->bucket,
						  .loop = context->loop,
						  .timeout_ms = context->timeout_ms,
						  .meter = context->meter,
						  .done = uploader_on_reply,
						  .owner = uploader};
	int rc = 0;

	*uploader = (struct uploader){.config = config,
				      .context = context,
				      .done = done,
				      .owner = owner,
				      .choose_step = choose_step};
	if (config->signing_key)
		rc = signing_key_load(&uploader->key, &uploader->arena, config->signing_key, err);
	if (rc == 0)
		rc = s3_client_open(&uploader->client, &options, err);
	if (rc != 0) {
		arena_free(&uploader->arena);
		free(uploader);
		return rc;
	}
	uploader->step_timer = timer_new(context->loop, uploader);
	*opened = uploader;
	return 0;
}

void uploader_close(struct uploader *uploader, void (*closed)(void *owner))
{
	uploader->closed = closed;
	s3_client_close(uploader->client);
	handle_free(uploader->step_timer);
	if (!uploader->work)
		uploader_release(uploader);
}
