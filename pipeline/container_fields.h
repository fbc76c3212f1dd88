/* What the folders of Docker and the kubelet tell about the container that writes a log. */
#pragma once

#include "core/event/path.h"

struct container_description {
	struct str name;     /* Docker's name, or namespace/pod/container */
	struct value fields; /* an object: container.* and kubernetes.* */
	struct value labels; /* Docker's, as written, or null */
	bool may_be_in_pod;
};

/* Copies the text, unless it is empty. */
void container_set_text(struct arena *arena, struct value *fields, const struct path *path,
			struct str text);

/* What becomes of the dots in a label's name. */
enum label_dots {
	DOTS_REPLACED, /* by underscores, or the labels `a` and `a.b` could not share an index */
	DOTS_NESTED,   /* and of those two, the first becomes `a.value` */
	DOTS_KEPT,
};

/* Copies an object of labels to the path, up to 16 KiB. */
void container_add_labels(struct arena *arena, struct value *fields, const struct path *path,
			  const struct value *labels, enum label_dots dots);

enum { CONTAINER_ID_LENGTH = 64 }; /* hex digits */

bool container_is_id(struct str text);

/* The <id> of a path .../<id>/<id>-json.log*, else STR_NONE. */
struct str docker_log_id(struct str path);

/* Of the config.v2.json beside such a log. */
const char *docker_config_path(struct arena *arena, const char *log_path);

/* Describes the writer of such a log, with its pod if the kubelet started it. The description lives
 * in the arena. If the config.v2.json beside the log cannot be read this fails, and the description
 * holds only the id. */
int docker_describe(struct container_description *description, struct arena *arena,
		    const char *log_path, struct err *err);

/* For .../<namespace>_<pod>_<uid>/<container>/<n>.log* and for the kubelet's links to those,
 * .../<pod>_<namespace>_<container>-<id>.log. False for any other path. */
bool kubernetes_describe(struct container_description *description, struct arena *arena,
			 const char *log_path);
