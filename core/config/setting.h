/* Settings as data. One table drives parsing, defaults, validation, `holdfast help` and the
 * manual page:
 *
 *	static const struct setting settings[] = {
 *		SETTING("timeout", as_duration, struct http, timeout_ms, "30s",
 *			"Give up after this long without progress.", .min = 1),
 *		SETTING_GROUP("ssl", struct http, tls, tls_settings),
 *		SETTINGS_END,
 *	};
 *
 * What is parsed lives in the arena of the configuration and needs no release. */
#pragma once

#include "core/base/regex.h"
#include "core/config/node.h"

struct setting;

/* A kind `as_x` comes with `as_x_type`, the C type that it fills; SETTING checks the member. */
struct setting_kind {
	const char *name; /* for help */
	int (*parse)(const struct setting *setting, struct conf_node *node, void *member,
		     struct err *err);
};

struct setting {
	const char *name; /* dotted */
	const struct setting_kind *kind;
	size_t offset;
	const char *fallback; /* as a user would write it; NULL leaves the member as it is */
	const char *help;     /* whole sentences */
	bool required;
	bool secret;
	uint64_t min, max;	     /* of a number; max 0 is no limit */
	const char *const *choices;  /* of as_choice, in the order of its enum, then NULL */
	const struct setting *group; /* of SETTING_GROUP */
};

/* After the help text come any further members: `.required = true`. */
#define SETTING(key, as, owner, member, default_text, ...)         \
	{                                                          \
		.name = (key), .kind = &(as),                      \
		.offset = _Generic(((owner *)0)->member, as##_type \
				   : offsetof(owner, member)),     \
		.fallback = (default_text), .help = __VA_ARGS__    \
	}

/* The settings of a member that is a struct, under a prefix, or under none if that is "". */
#define SETTING_GROUP(prefix, owner, member, table)                                   \
	{                                                                             \
		.name = (prefix), .offset = offsetof(owner, member), .group = (table) \
	}

#define SETTINGS_END \
	{            \
		0    \
	}
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct text_list {
	const char **items;
	size_t count;
};

typedef bool as_bool_type;
typedef uint64_t as_count_type;
typedef uint64_t as_size_type;	   /* bytes */
typedef uint64_t as_rate_type;	   /* bytes a second: "64KiB/s" */
typedef uint64_t as_duration_type; /* milliseconds */
typedef const char *as_text_type;
typedef int as_choice_type;
typedef struct text_list as_list_type; /* a lone value is a list of one */
typedef struct regex *as_regex_type;
typedef struct regex_list as_regexes_type;
typedef struct conf_node *as_section_type; /* anything: the owner reads it */

extern const struct setting_kind as_bool, as_count, as_size, as_rate, as_duration, as_text,
	as_choice, as_list, as_regex, as_regexes, as_section;

/* A table and the struct that it fills. */
struct settings_target {
	const struct setting *table;
	void *owner;
};

/* Fills the owners from a map (or CONF_NULL), whose every key must be in one of the tables.
 * Defaults are written into the tree too, so that printing it shows the settings in force. */
int settings_load_many(struct conf_node *map, const struct settings_target *targets, size_t count,
		       struct err *err);
int settings_load(struct conf_node *map, const struct setting *table, void *owner, struct err *err);

/* For a switch that is needed before its table is loaded. Without a node, *truth stays as it is. */
int conf_read_bool(struct conf_node *node, bool *truth, struct err *err);

/* Visits each setting of a table and its groups, with its whole name and its offset in the
 * owner. Stops at, and returns, the first result that is not 0. */
typedef int (*setting_visit_fn)(void *context, const char *name, const struct setting *setting,
				size_t offset);
int settings_each(const struct setting *table, setting_visit_fn visit, void *context);

/* For writing kinds: 0 if the node is a scalar, else an error that names what was expected. */
int setting_expect_scalar(const struct setting *setting, const struct conf_node *node,
			  struct err *err);

/* For writing kinds: makes a lone value a list of one. */
void setting_make_list(struct conf_node *node);
