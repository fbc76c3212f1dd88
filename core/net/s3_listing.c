#include "core/net/s3_listing.h"

#include "core/net/s3_client.h"
#include "core/net/s3_xml.h"

static void add_parameter(struct buf *query, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	buf_printf(query, "%s=", name);
	s3_add_encoded(query, str_from(value));
	buf_add_char(query, '&');
}

const char *s3_listing_query(struct s3_listing *listing)
{
	struct buf *query = &listing->query;

	query->len = 0;
	if (listing->has_versions) {
		add_parameter(query, "delimiter", "/");
		add_parameter(query, "key-marker", listing->marker);
		add_parameter(query, "prefix", listing->folder);
		add_parameter(query, "version-id-marker", listing->version_marker);
		buf_add_str(query, STR("versions="));
		return buf_cstr(query);
	}
	add_parameter(query, "continuation-token", listing->marker);
	add_parameter(query, "delimiter", "/");
	add_parameter(query, "list-type", "2");
	add_parameter(query, "prefix", listing->folder);
	add_parameter(query, "start-after", listing->start_after);
	query->len -= strlen("&");
	return buf_cstr(query);
}

/* False if it is not in the folder: a walk of folders must end. */
static bool add_entry(struct s3_listing *listing, struct str name, struct str contents)
{
	struct arena *arena = &listing->arena;
	struct s3_entry entry = {.kind = S3_OBJECT};

	if (str_equal(name, STR("CommonPrefixes")))
		entry.kind = S3_FOLDER;
	else if (!str_equal(name, STR("Contents")) && !str_equal(name, STR("Version")))
		return true;
	else if (str_equal(xml_find(contents, "IsLatest"), STR("false")))
		entry.kind = S3_OLD_VERSION;
	entry.key = xml_text(arena, contents, entry.kind == S3_FOLDER ? "Prefix" : "Key");
	entry.is_empty = str_equal(xml_find(contents, "Size"), STR("0"));
	entry.version = xml_text(arena, contents, "VersionId");

	struct str rest = str_from(entry.key ? entry.key : "");
	if (!entry.key || !str_take(&rest, str_from(listing->folder)) ||
	    (entry.kind == S3_OLD_VERSION && !entry.version) ||
	    (entry.kind == S3_FOLDER && (!rest.len || strlen(entry.key) > S3_LONGEST_KEY)))
		return false;
	*array_add(&listing->entries) = entry;
	return true;
}

/* Tells whether that changed it. */
static bool replace(char **kept, const char *text)
{
	bool is_same = strcmp(*kept ? *kept : "", text ? text : "") == 0;

	free(*kept);
	*kept = text ? mem_strdup(text) : NULL;
	return !is_same;
}

static int note_next_page(struct s3_listing *listing, struct str page, struct err *err)
{
	struct arena *arena = &listing->arena;
	const char *marker = xml_text(
		arena, page, listing->has_versions ? "NextKeyMarker" : "NextContinuationToken");

	if (marker && *marker) {
		bool has_moved = replace(&listing->marker, marker);

		if (replace(&listing->version_marker,
			    xml_text(arena, page, "NextVersionIdMarker")) ||
		    has_moved)
			return 0;
	}
	return err_set(err, -EPROTO, "the server's listing does not lead to its next page");
}

int s3_listing_read(struct s3_listing *listing, struct str reply, struct err *err)
{
	struct str page =
		xml_find(reply, listing->has_versions ? "ListVersionsResult" : "ListBucketResult");
	struct str is_truncated = xml_find(page, "IsTruncated");
	struct str rest = page;
	struct str name;
	struct str contents;
	bool is_sound = is_truncated.len > 0;

	listing->entries.count = 0;
	arena_reset(&listing->arena);
	while (is_sound && xml_take(&rest, &name, &contents))
		is_sound = add_entry(listing, name, contents);
	if (!is_sound || rest.len)
		return err_set(err, -EPROTO, "the reply is not the listing that was asked for");
	listing->is_complete = str_equal(is_truncated, STR("false"));
	return listing->is_complete ? 0 : note_next_page(listing, page, err);
}

void s3_listing_free(struct s3_listing *listing)
{
	free(listing->entries.items);
	free(listing->marker);
	free(listing->version_marker);
	buf_free(&listing->query);
	arena_free(&listing->arena);
	*listing = (struct s3_listing){0};
}
