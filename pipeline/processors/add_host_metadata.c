/* What cannot be found out, such as the id of a machine without /etc/machine-id, is left out. */
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/event/merge.h"
#include "pipeline/processor.h"

#include <sys/utsname.h>
#include <uv.h>

struct host_metadata {
	const char *name;
	bool has_netinfo;
	uint64_t ttl_ms;
	bool replace_fields;
	struct value geo;

	struct arena arena; /* of `fields` */
	struct value fields;
	uint64_t expires_at_ms;
	uint64_t checked_in_batch;
};

static const struct setting settings[] = {
	SETTING("netinfo.enabled", as_bool, struct host_metadata, has_netinfo, "true",
		"Add the addresses in host.ip and host.mac."),
	SETTING("cache.ttl", as_duration, struct host_metadata, ttl_ms, "5m",
		"Look the values up again after this long."),
	SETTING("replace_fields", as_bool, struct host_metadata, replace_fields, "true",
		"Also change an event that has more under `host` than a name."),
	SETTING("name", as_text, struct host_metadata, name, NULL,
		"The value for host.name, in place of the machine's name."),
	SETTING("geo", as_object, struct host_metadata, geo, NULL, "Fields to put under host.geo."),
	SETTINGS_END,
};

static void release_arena(void *arena)
{
	arena_free(arena);
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct host_metadata *self = state;

	arena_defer(node->arena, release_arena, &self->arena);
	return 0;
}

static void put(struct arena *arena, struct value *object, const char *key, struct str text)
{
	if (text.len)
		value_append(arena, object, str_from(key), value_string(arena_copy(arena, text)));
}

/* A file that cannot be read is empty. */
static struct str read_small_file(struct buf *contents, const char *path)
{
	struct err ignored;

	contents->len = 0;
	return file_read(path, 64 * KIB, contents, &ignored) == 0 ? buf_str(contents) : STR("");
}

static struct str release_value(struct str release, const char *key)
{
	for (struct str line, name; release.len;) {
		str_cut(&release, '\n', &line);
		if (!str_cut(&line, '=', &name) || !str_equal(name, str_from(key)))
			continue;
		line = str_trim(line);
		bool is_quoted = line.len >= 2 && (line.ptr[0] == '"' || line.ptr[0] == '\'');
		return is_quoted ? str_of(line.ptr + 1, line.len - 2) : line;
	}
	return STR("");
}

static struct str os_family(struct str release)
{
	struct str like = release_value(release, "ID_LIKE");
	struct str family;

	str_cut(&like, ' ', &family);
	if (family.len == 0)
		family = release_value(release, "ID");
	if (str_equal(family, STR("rhel")) || str_equal(family, STR("centos")) ||
	    str_equal(family, STR("fedora")))
		return STR("redhat");
	return str_equal(family, STR("ubuntu")) ? STR("debian") : family;
}

static struct value describe_os(struct arena *arena, struct str release, const char *kernel)
{
	struct value os = VALUE_EMPTY_OBJECT;

	put(arena, &os, "type", STR("linux"));
	put(arena, &os, "family", os_family(release));
	put(arena, &os, "platform", release_value(release, "ID"));
	put(arena, &os, "name", release_value(release, "NAME"));
	put(arena, &os, "version", release_value(release, "VERSION"));
	put(arena, &os, "codename", release_value(release, "VERSION_CODENAME"));
	put(arena, &os, "kernel", str_from(kernel));
	return os;
}

static void add_addresses(struct arena *arena, struct value *fields)
{
	struct event holder = {.fields = fields};
	uv_interface_address_t *interfaces;
	int count;

	if (uv_interface_addresses(&interfaces, &count) != 0)
		return;
	for (const uv_interface_address_t *at = interfaces; at < interfaces + count; at++) {
		const unsigned char *mac = (const unsigned char *)at->phys_addr;
		char ip[INET6_ADDRSTRLEN];

		if (at->is_internal)
			continue;
		if (uv_ip_name((const struct sockaddr *)&at->address, ip, sizeof(ip)) == 0)
			event_add_to_list(&holder, arena, PATH("host", "ip"),
					  arena_copy(arena, str_from(ip)));
		if (memcmp(mac, "\0\0\0\0\0", sizeof(at->phys_addr)) != 0)
			event_add_to_list(&holder, arena, PATH("host", "mac"),
					  str_from(arena_printf(
						  arena, "%02X-%02X-%02X-%02X-%02X-%02X", mac[0],
						  mac[1], mac[2], mac[3], mac[4], mac[5])));
	}
	uv_free_interface_addresses(interfaces, count);
}

static void look_up(struct host_metadata *self, struct buf *scratch)
{
	struct arena *arena = &self->arena;
	struct value host = VALUE_EMPTY_OBJECT;
	struct utsname system;

	if (uname(&system) != 0)
		system = (struct utsname){0};
	arena_reset(arena);
	put(arena, &host, "name", str_from(self->name ? self->name : system.nodename));
	put(arena, &host, "hostname", str_from(system.nodename));
	put(arena, &host, "id", str_trim(read_small_file(scratch, "/etc/machine-id")));
	put(arena, &host, "architecture", str_from(system.machine));
	value_append(
		arena, &host, STR("os"),
		describe_os(arena, read_small_file(scratch, "/etc/os-release"), system.release));
	if (self->geo.type == VALUE_OBJECT)
		value_append(arena, &host, STR("geo"), self->geo);
	self->fields = VALUE_EMPTY_OBJECT;
	value_append(arena, &self->fields, STR("host"), host);
	if (self->has_netinfo)
		add_addresses(arena, &self->fields);
}

static bool describes_a_host(const struct event *event)
{
	const struct value *host = value_get(event_view(event), STR("host"));

	return host &&
	       (host->type != VALUE_OBJECT || host->count > (value_get(host, STR("name")) != NULL));
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	struct host_metadata *self = state;

	/* Only between batches: the events of this one borrow the values. */
	if (self->checked_in_batch != work->batch_number) {
		self->checked_in_batch = work->batch_number;
		if (clock_monotonic_ms() >= self->expires_at_ms) {
			look_up(self, &work->scratch);
			self->expires_at_ms = clock_monotonic_ms() + self->ttl_ms;
		}
	}
	if (self->replace_fields || !describes_a_host(event))
		event_add_fields(event, work->arena, &self->fields, true);
	return PROCESSOR_DONE;
}

const struct processor_type add_host_metadata_processor = {
	.name = "add_host_metadata",
	.summary =
		"Describes this machine under `host`: name, id, architecture, system, addresses.",
	.settings = settings,
	.size = sizeof(struct host_metadata),
	.check = check,
	.run = run,
	.is_uniform = processor_always_uniform,
};
