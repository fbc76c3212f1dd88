/* Translating moves keys out of Filebeat's tree into a native one, so whatever stays behind had no
 * effect. A value's variables are expanded as it moves: as in Filebeat, one that is never used may
 * be unset. The first error sticks, and later ones are ignored. */
#pragma once

#include "core/config/setting.h"

struct translation {
	struct conf_node *native;
	const struct conf_node *scope; /* for variables: the file as it was written */
	const char *version;	       /* of the Filebeat that is replaced */
	bool is_version_given;
	struct buf *warnings;
	struct err *err;
	int rc;
};

/* What becomes of a key that no native setting shares a name and meaning with. */
struct key_rule {
	const char *key;
	enum { KEY_RENAMED, KEY_IGNORED, KEY_REFUSED } action;
	const char *text; /* the native name, or the reason */
};

#define KEY_RULES_END \
	{             \
		0     \
	}

/* Lets a failure stick, if it is the first. `cause` has its sentence. */
void translation_note(struct translation *translation, int rc, const struct err *cause);

/* Both empty the node, which may be NULL; one without a value passes in silence. A reason for
 * ignoring is optional. */
void translation_ignore(struct translation *translation, struct conf_node *node,
			const char *reason);
void translation_refuse(struct translation *translation, struct conf_node *node,
			const char *reason);

void translation_warn(struct translation *translation, const struct conf_node *node,
		      const char *text);

/* Takes a key out and expands it. NULL if it is absent or has no value. */
struct conf_node *translation_take(struct translation *translation, struct conf_node *map,
				   const char *key);

/* The same for a key whose value is of one kind. */
const char *translation_take_text(struct translation *translation, struct conf_node *map,
				  const char *key, const char *fallback);
bool translation_take_bool(struct translation *translation, struct conf_node *map, const char *key,
			   bool fallback);

/* Takes out a list, whose items are yet to be expanded. NULL if there is none. */
struct conf_node *translation_take_list(struct translation *translation, struct conf_node *map,
					const char *key);

/* Returns the key's new node, or NULL if there was nothing to move. */
struct conf_node *translation_move(struct translation *translation, struct conf_node *from,
				   const char *key, struct conf_node *to, const char *new_key);

void translation_apply(struct translation *translation, const struct key_rule *rules,
		       struct conf_node *from, struct conf_node *to);

/* Moves every key that the table has. */
void translation_move_known(struct translation *translation, const struct setting *table,
			    struct conf_node *from, struct conf_node *to);

/* Warns of all that is left in a section. For an input or output, what is left of the settings that
 * protect its connection is refused. */
void translation_finish(struct translation *translation, struct conf_node *section);
void translation_finish_connection(struct translation *translation, struct conf_node *section);

/* A new map at the end of a list, which messages place where `source` was written. */
struct conf_node *native_append(struct conf_node *map, const char *list,
				const struct conf_node *source);

/* Sets a key to text, unless it has a value. */
void native_default(struct conf_node *map, const char *key, const char *text);

/* NULL, with the failure noted at `to`, if this build lacks the type. */
const struct setting *native_input_settings(struct translation *translation,
					    const struct conf_node *to, const char *type_name);

/* The sections. Each takes what it understands out of `from`. */
void translate_input(struct translation *translation, struct conf_node *from);
void translate_module(struct translation *translation, struct conf_node *from);
void translate_module_input(struct translation *translation, struct conf_node *from,
			    struct conf_node *to);
void translate_provider(struct translation *translation, struct conf_node *from);
void translate_outputs(struct translation *translation, struct conf_node *root);

/* Adds the processors under `key` to the list of that name in `to`. */
void translate_processors(struct translation *translation, struct conf_node *from, const char *key,
			  struct conf_node *to);

/* Adds a processor that sets fields where an event lacks them, and returns its empty `fields`. */
struct conf_node *native_add_fields(struct conf_node *to);

/* To Filebeat a %{ under `fields` or `tags` is plain text. */
void native_escape_formats(struct conf_node *map);
