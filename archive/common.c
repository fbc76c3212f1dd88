#include "archive/common.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/net/s3_settings.h"

#include <inttypes.h>

static void release_json(void *json)
{
	cJSON_Delete(json);
}

int archive_parse_manifest(cJSON **json, struct arena *arena, struct str text, struct err *err)
{
	*json = cJSON_ParseWithLength(text.ptr, text.len);
	arena_defer(arena, release_json, *json);

	uint64_t format = report_get_count(*json, "format");
	if (format <= ARCHIVE_FORMAT)
		return 0;
	return err_set(err, -EPROTONOSUPPORT,
		       "it has format %" PRIu64
		       ", and this holdfast can check only up to %d: use a newer holdfast",
		       format, ARCHIVE_FORMAT);
}

int signers_check(struct signers signers, const struct public_key *signer, struct err *err)
{
	if (signers.count == 0)
		return 0;
	if (!signer)
		return err_set(err, -EBADMSG, "it is not signed");
	for (size_t i = 0; i < signers.count; i++)
		if (memcmp(&signers.keys[i], signer, sizeof(*signer)) == 0)
			return 0;

	struct key_id id = public_key_id(signer);
	return err_set(err, -EBADMSG, "it is signed by key %s, which is not one that was given",
		       key_id_name(&id).text);
}

void archive_report_time(cJSON *json, const char *name, int64_t time_ns)
{
	struct buf text = {0};

	time_add_rfc3339(&text, time_ns);
	report_text(json, name, time_is_in_calendar(time_ns) ? buf_cstr(&text) : NULL);
	buf_free(&text);
}

void archive_report_times(cJSON *json, struct time_range times)
{
	archive_report_time(json, "earliest", times.first_ns);
	archive_report_time(json, "latest", times.last_ns);
}

struct time_range archive_get_times(const cJSON *json)
{
	return (struct time_range){
		report_get_text(json, "earliest") ? report_get_time(json, "earliest") : INT64_MIN,
		report_get_text(json, "latest") ? report_get_time(json, "latest") : INT64_MAX};
}

bool archive_may_match(const struct matcher *matcher, struct time_range times)
{
	const struct event_bounds bounds = {
		.last_seq = UINT64_MAX, .earliest_ns = times.first_ns, .latest_ns = times.last_ns};

	return !matcher || matcher_may_match(matcher, &bounds);
}

int archive_check_absent_class(const char *class_name, struct err *err)
{
	if (!class_name || STR_IS_ONE_OF(str_from(class_name), DEFAULT_CLASS_NAME, "holdfast"))
		return 0;
	return err_set(err, -ENOENT, "the archive knows no class \"%s\"", class_name);
}

bool is_bucket_url(const char *place)
{
	return str_starts_with(str_from(place), STR(S3_SCHEME));
}
