#include "pipeline/container_fields.h"

#include "core/base/file.h"
#include "core/event/json.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

enum { MOST_LABEL_PARTS = 16 };
#define MAX_CONFIG (4 * MIB)
#define MAX_LABEL_BYTES (16 * KIB) /* every event carries them */

bool container_is_id(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!text.ptr[i] || !strchr("0123456789abcdef", text.ptr[i]))
			return false;
	return text.len == CONTAINER_ID_LENGTH;
}

void container_set_text(struct arena *arena, struct value *fields, const struct path *path,
			struct str text)
{
	if (text.len)
		*path_slot(arena, fields, path) = value_string(arena_copy(arena, text));
}

struct str docker_log_id(struct str path)
{
	struct str file;

	if (!str_cut_last(&path, '/', &file))
		return STR_NONE;
	struct str id = str_head(file, CONTAINER_ID_LENGTH);
	bool is_log =
		container_is_id(id) && str_starts_with(str_skip(file, id.len), STR("-json.log"));
	return is_log && str_ends_with(path, id) ? id : STR_NONE;
}

static struct str text_at(const struct value *object, const struct path *path)
{
	const struct value *value = path_get(object, path);

	return value && value->type == VALUE_STRING ? value->text : STR("");
}

static struct value *nested_slot(struct arena *arena, struct value *place, struct str name)
{
	struct str part;

	for (size_t depth = 1; name.len; depth++) {
		struct value former = *place;

		if (former.type != VALUE_OBJECT)
			*place = VALUE_EMPTY_OBJECT;
		if (former.type == VALUE_STRING)
			value_append(arena, place, STR("value"), former);
		if (depth == MOST_LABEL_PARTS)
			return value_slot(arena, place, name);
		str_cut(&name, '.', &part);
		place = value_slot(arena, place, part);
	}
	return place->type == VALUE_OBJECT ? value_slot(arena, place, STR("value")) : place;
}

void container_add_labels(struct arena *arena, struct value *fields, const struct path *path,
			  const struct value *labels, enum label_dots dots)
{
	size_t remaining = MAX_LABEL_BYTES;

	for (uint32_t i = 0; i < labels->count; i++) {
		const struct member *label = &labels->members[i];

		if (label->value.type != VALUE_STRING || label->key.len == 0 ||
		    label->key.len + label->value.text.len > remaining)
			continue;
		remaining -= label->key.len + label->value.text.len;
		char *key = arena_printf(arena, "%.*s", STR_ARG(label->key));
		for (char *dot = key; dots == DOTS_REPLACED && (dot = strchr(dot, '.'));)
			*dot = '_';
		struct value *all = path_slot(arena, fields, path);
		if (all->type == VALUE_NULL)
			*all = VALUE_EMPTY_OBJECT;
		*(dots == DOTS_NESTED ? nested_slot : value_slot)(arena, all, str_from(key)) =
			value_string(arena_copy(arena, label->value.text));
	}
}

static void take_pod(struct container_description *description, struct arena *arena)
{
	const struct {
		const char *label;
		const struct path *field;
	} names[] = {
		{"io.kubernetes.pod.namespace", PATH("kubernetes", "namespace")},
		{"io.kubernetes.pod.name", PATH("kubernetes", "pod", "name")},
		{"io.kubernetes.pod.uid", PATH("kubernetes", "pod", "uid")},
		{"io.kubernetes.container.name", PATH("kubernetes", "container", "name")},
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		container_set_text(
			arena, &description->fields, names[i].field,
			value_text(value_get(&description->labels, str_from(names[i].label))));
	description->may_be_in_pod = value_get(&description->fields, STR("kubernetes")) != NULL;
}

/* The file also holds the container's environment, so only these parts are copied. */
static void take_from_config(struct container_description *description, struct arena *arena,
			     const struct value *config)
{
	const struct value *labels = path_get(config, PATH("Config", "Labels"));
	struct str name = text_at(config, PATH("Name"));

	str_take_char(&name, '/');
	if (name.len)
		description->name = arena_copy(arena, name);
	container_set_text(arena, &description->fields, PATH("container", "name"), name);
	container_set_text(arena, &description->fields, PATH("container", "image", "name"),
			   text_at(config, PATH("Config", "Image")));
	if (labels && labels->type == VALUE_OBJECT) {
		description->labels = value_copy(arena, labels);
		container_add_labels(arena, &description->fields, PATH("container", "labels"),
				     &description->labels, DOTS_REPLACED);
	}
	take_pod(description, arena);
}

const char *docker_config_path(struct arena *arena, const char *log_path)
{
	struct str id = docker_log_id(str_from(log_path));

	return arena_printf(arena, "%.*sconfig.v2.json", (int)(id.ptr - log_path), log_path);
}

int docker_describe(struct container_description *description, struct arena *arena,
		    const char *log_path, struct err *err)
{
	struct str id = docker_log_id(str_from(log_path));
	struct arena scratch = {0};
	struct buf text = {0};
	struct value config;

	*description = (struct container_description){
		.name = arena_copy(arena, id), .fields = VALUE_EMPTY_OBJECT, .may_be_in_pod = true};
	container_set_text(arena, &description->fields, PATH("container", "id"), id);
	container_set_text(arena, &description->fields, PATH("container", "runtime"),
			   STR("docker"));

	const char *path = docker_config_path(&scratch, log_path);
	int rc = file_read(path, MAX_CONFIG, &text, err);
	if (rc == 0 && json_parse(&config, &scratch, buf_str(&text), err) != 0)
		rc = err_set(err, -EINVAL, "%s is not valid JSON", path);
	if (rc == 0)
		take_from_config(description, arena, &config);
	buf_free(&text);
	arena_free(&scratch);
	return rc;
}

/* No name in Kubernetes holds an underscore. */
struct pod_log {
	struct str namespace, pod, uid, container, id;
	struct str pods_folder;
	struct str restart; /* the <n> of <n>.log */
};

static bool cut_in_three(struct str text, struct str *first, struct str *second, struct str *third)
{
	return str_cut(&text, '_', first) && str_cut(&text, '_', second) &&
	       !str_cut(&text, '_', third) && first->len && second->len && third->len;
}

static bool parse_log_path(struct pod_log *log, struct str path)
{
	struct str file;
	struct str pod;
	uint64_t restarts;

	if (!str_cut_last(&path, '/', &file) || !str_cut_last(&path, '/', &log->container) ||
	    !str_cut_last(&path, '/', &pod))
		return false;
	log->pods_folder = path;
	return str_cut(&file, '.', &log->restart) && str_to_u64(log->restart, &restarts) &&
	       str_starts_with(file, STR("log")) &&
	       cut_in_three(pod, &log->namespace, &log->pod, &log->uid);
}

static bool parse_symlink_name(struct pod_log *log, struct str name)
{
	struct str extension;

	return str_cut_last(&name, '.', &extension) && str_equal(extension, STR("log")) &&
	       str_cut_last(&name, '-', &log->id) && container_is_id(log->id) &&
	       cut_in_three(name, &log->pod, &log->namespace, &log->container);
}

static bool parse_symlink_target(struct pod_log *log, struct arena *arena, const char *symlink)
{
	char *target = arena_alloc(arena, PATH_MAX);
	ssize_t len = readlink(symlink, target, PATH_MAX);

	return len > 0 && parse_log_path(log, str_of(target, (size_t)len));
}

/* Only the name of the symlink, in the folder beside that of the pods, has the container's id. */
static struct str find_id(const struct pod_log *log, struct arena *scratch)
{
	const char *symlinks =
		arena_printf(scratch, "%.*s/../containers", STR_ARG(log->pods_folder));
	DIR *folder = opendir(symlinks);
	struct str id = STR_NONE;

	for (struct dirent *entry; folder && !id.ptr && (entry = readdir(folder));) {
		struct pod_log symlink;

		if (parse_symlink_name(&symlink, str_from(entry->d_name)) &&
		    str_equal(symlink.pod, log->pod) &&
		    str_equal(symlink.container, log->container) &&
		    parse_symlink_target(&symlink, scratch,
					 arena_printf(scratch, "%s/%s", symlinks, entry->d_name)) &&
		    str_equal(symlink.uid, log->uid) && str_equal(symlink.restart, log->restart))
			id = arena_copy(scratch, symlink.id);
	}
	if (folder)
		closedir(folder);
	return id;
}

static bool identify(struct pod_log *log, struct arena *scratch, const char *path)
{
	struct pod_log target = {0};

	if (parse_log_path(log, str_from(path))) {
		log->id = find_id(log, scratch);
		return true;
	}
	if (!parse_symlink_name(log, str_from(basename(path))))
		return false;
	log->uid = parse_symlink_target(&target, scratch, path) ? target.uid : STR_NONE;
	return true;
}

bool kubernetes_describe(struct container_description *description, struct arena *arena,
			 const char *log_path)
{
	struct value *fields = &description->fields;
	struct arena scratch = {0};
	struct pod_log log = {0};
	bool is_known = identify(&log, &scratch, log_path);

	*description = (struct container_description){
		.name = STR(""), .fields = VALUE_EMPTY_OBJECT, .may_be_in_pod = is_known};
	if (is_known) {
		description->name =
			str_from(arena_printf(arena, "%.*s/%.*s/%.*s", STR_ARG(log.namespace),
					      STR_ARG(log.pod), STR_ARG(log.container)));
		container_set_text(arena, fields, PATH("kubernetes", "namespace"), log.namespace);
		container_set_text(arena, fields, PATH("kubernetes", "pod", "name"), log.pod);
		container_set_text(arena, fields, PATH("kubernetes", "pod", "uid"), log.uid);
		container_set_text(arena, fields, PATH("kubernetes", "container", "name"),
				   log.container);
		container_set_text(arena, fields, PATH("container", "id"), log.id);
	}
	arena_free(&scratch);
	return is_known;
}
