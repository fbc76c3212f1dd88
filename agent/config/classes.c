#include "agent/config/classes.h"

#include "core/base/array.h"
#include "core/base/log.h"
#include "core/base/units.h"

#define SMALLEST_CLASS MIB
#define LONGEST_RETENTION_MS (UINT64_C(100) * 365 * 24 * 3600 * 1000)

/* An amount of disk space, given in one of two ways. */
struct share {
	uint64_t bytes;
	double percent; /* of the quota */
};

typedef struct share as_share_type;

static int parse_share(const struct setting *setting, struct conf_node *node, void *member,
		       struct err *err)
{
	struct share *share = member;
	int rc = setting_expect_scalar(setting, node, err);
	char *rest;

	if (rc != 0 || units_parse_size(str_from(node->text), &share->bytes))
		return rc;
	share->percent = strtod(node->text, &rest);
	if (rest > node->text && str_equal(str_trim(str_from(rest)), STR("%")) &&
	    share->percent >= 0 && share->percent <= 100)
		return 0;
	return conf_error(node, err,
			  "\"%.100s\" is not a size such as 64MiB, or a percentage up to 100%%",
			  node->text);
}

static const struct setting_kind as_share = {"size or percentage", parse_share};

static uint64_t share_of(struct share share, uint64_t quota)
{
	return share.bytes + (uint64_t)((double)quota * share.percent / 100);
}

struct written_class {
	struct class_config class;
	struct share reserve;
	struct share max_size;
};

const struct setting class_settings[] = {
	SETTING("priority", as_count, struct written_class, class.priority, "5",
		"A class with a lower number is sent sooner and dropped later.", .max = 99),
	SETTING("reserve", as_share, struct written_class, reserve, NULL,
		"Room in spool.max_size that no lower class may take. By default the classes that "
		"have a lower one share a quarter."),
	SETTING("max_size", as_share, struct written_class, max_size, NULL,
		"The most that the class may take of spool.max_size; at least 1MiB."),
	SETTING("retain", as_duration, struct written_class, class.retain_ms, NULL,
		"Keep its events this long, delivered or not; by default spool.retain. A shorter "
		"period takes effect only once it is confirmed by command.",
		.max = LONGEST_RETENTION_MS),
	SETTING("when_full", as_choice, struct written_class, class.when_full, NULL,
		"What happens when the class has no more room: the inputs that feed it wait, or "
		"its "
		"oldest events are dropped as a gap. By default block; only the class `default` "
		"follows spool.when_full.",
		.choices = CHOICES("block", "drop_oldest")),
	SETTING("send", as_choice, struct written_class, class.send, "always",
		"With on_request, its events go to no output until `fetch` at a centre, or "
		"`replay`, "
		"asks for them. They are kept until the class needs their room.",
		.choices = CHOICES("always", "on_request")),
	SETTINGS_END,
};

static bool is_set(const struct conf_node *map, const char *key)
{
	const struct conf_node *node = conf_find(map, key);

	return node && node->kind != CONF_NULL;
}

static int check_name(const struct conf_node *node, struct err *err)
{
	size_t length = strlen(node->key);

	if (length == 0 || length > LONGEST_CLASS_NAME ||
	    strspn(node->key, "abcdefghijklmnopqrstuvwxyz0123456789_-") != length)
		return conf_error(node, err,
				  "a class's name is 1 to %d lower-case letters, digits, _ or -",
				  LONGEST_CLASS_NAME);
	if (str_starts_with(str_from(node->key), STR("holdfast")))
		return conf_error(node, err,
				  "names that begin with \"holdfast\" are for the agent's own "
				  "events; choose another");
	return 0;
}

static int check_sizes(const struct class_config *class, const struct conf_node *node,
		       uint64_t quota, struct err *err)
{
	const struct conf_node *at = conf_at(node, "max_size");
	struct phrase size = units_size(class->max_size);

	if (!is_set(node, "max_size"))
		return 0;
	if (class->max_size < SMALLEST_CLASS)
		return conf_error(at, err, "comes to %s, and must be at least %s", size.text,
				  units_size(SMALLEST_CLASS).text);
	if (class->max_size > quota)
		return conf_error(at, err, "%s is more than spool.max_size, which is %s", size.text,
				  units_size(quota).text);
	if (class->reserve != CLASS_RESERVE_AUTO && class->max_size < class->reserve)
		return conf_error(at, err, "comes to %s, less than the class's reserve of %s",
				  size.text, units_size(class->reserve).text);
	return 0;
}

/* Putting events in a class must not be what loses them, so a class inherits the spool's `retain`
 * and not its `drop_oldest`. */
static int load_class(struct class_config *class, struct conf_node *node,
		      const struct spool_config *spool, struct err *err)
{
	struct written_class written = {
		.class = {.reserve = CLASS_RESERVE_AUTO,
			  .retain_ms = spool->retain_ms,
			  .when_full = strcmp(node->key, DEFAULT_CLASS_NAME) == 0 ? spool->when_full
										  : SPOOL_BLOCK}};
	int rc = check_name(node, err);

	if (rc == 0)
		rc = settings_load(node, class_settings, &written, err);
	if (rc != 0)
		return rc;
	*class = written.class;
	class->name = node->key;
	class->max_size = share_of(written.max_size, spool->max_size);
	if (is_set(node, "reserve"))
		class->reserve = share_of(written.reserve, spool->max_size);
	if (is_set(node, "when_full") && class->when_full == SPOOL_DROP_OLDEST &&
	    class->retain_ms && !is_set(node, "retain"))
		return conf_error(conf_at(node, "when_full"), err,
				  "the class inherits spool.retain, and what is retained is never "
				  "dropped; give it a `retain` of its own, such as 0");
	return check_sizes(class, node, spool->max_size, err);
}

static bool has_lower_class(const struct spool_config *spool, const struct class_config *class)
{
	ARRAY_EACH (other, &spool->classes)
		if (other->priority > class->priority)
			return true;
	return spool_default_class(spool).priority > class->priority;
}

/* Such a class only grows, and no lower one may take its room. */
static int check_on_request(const struct spool_config *spool, const struct conf_node *section,
			    struct err *err)
{
	ARRAY_EACH (class, &spool->classes)
		if (class->send == SEND_ON_REQUEST && !class->max_size &&
		    has_lower_class(spool, class))
			return conf_error(conf_at(conf_find(section, class->name), "send"), err,
					  "on_request would fill the spool and stop the classes of "
					  "lower priority; give the class a max_size");
	return 0;
}

static int load_list(struct spool_config *spool, struct conf_node *section, struct err *err)
{
	struct class_list *list = &spool->classes;
	uint64_t unreserved = spool->max_size / 2;

	if (section->kind != CONF_MAP)
		return conf_error(section, err,
				  "expected names with settings, such as alarm: {priority: 1}");
	if (section->count > MAX_CONFIGURED_CLASSES)
		return conf_error(section, err, "there can be at most %d classes",
				  MAX_CONFIGURED_CLASSES);
	list->items = arena_array(section->arena, section->count, sizeof(*list->items));
	CONF_EACH (node, section) {
		struct class_config *class = &list->items[list->count++];
		int rc = load_class(class, node, spool, err);

		if (rc != 0)
			return rc;
		if (class->reserve == CLASS_RESERVE_AUTO)
			continue;
		if (class->reserve > unreserved)
			return conf_error(conf_at(node, "reserve"), err,
					  "the reserves come to more than half of spool.max_size, "
					  "which is %s; lower them, or raise that",
					  units_size(spool->max_size).text);
		unreserved -= class->reserve;
	}
	return check_on_request(spool, section, err);
}

int classes_load(struct config *config, struct err *err)
{
	const struct class_list *list = &config->spool.classes;
	struct text_list *names = &config->routing.class_names;
	int rc = config->class_section ? load_list(&config->spool, config->class_section, err) : 0;

	names->count = FIRST_CONFIGURED_CLASS + list->count;
	names->items = arena_array(&config->arena, names->count, sizeof(*names->items));
	names->items[CLASS_DEFAULT] = DEFAULT_CLASS_NAME;
	names->items[CLASS_HOLDFAST] = "holdfast";
	for (size_t i = 0; i < list->count; i++)
		names->items[FIRST_CONFIGURED_CLASS + i] = list->items[i].name;
	return rc;
}

struct class_config classes_get(const struct config *config, unsigned class_index)
{
	return class_index >= FIRST_CONFIGURED_CLASS
		       ? config->spool.classes.items[class_index - FIRST_CONFIGURED_CLASS]
		       : spool_default_class(&config->spool);
}

int classes_check_kept(const struct config *config, struct err *err)
{
	const struct text_list *names = &config->routing.class_names;
	uint64_t fed = config->input_count ? 0 : UINT64_C(1) << CLASS_DEFAULT;

	if (config->output_count > 0)
		return 0;
	for (size_t i = 0; i < config->input_count; i++)
		for (size_t named = 0; named < names->count; named++)
			fed |= pipeline_classes(config->inputs[i].entry, names->items[named]);
	for (unsigned i = 0; i < names->count; i++) {
		struct class_config class = classes_get(config, i);

		if (!(fed >> i & 1) || class.retain_ms)
			continue;
		return conf_error(conf_at(config->root, "outputs"), err,
				  "events would go nowhere: add an output, or keep them with "
				  "spool%s%s.retain",
				  config->class_section ? ".classes." : "",
				  config->class_section ? class.name : "");
	}
	return 0;
}

/* Finds the lowest of the classes that can block, and the highest of all. True if the one can hold
 * up the other. */
static bool find_blocking(const struct config *config, uint64_t classes,
			  struct class_config *blocking, struct class_config *highest)
{
	*blocking = (struct class_config){.priority = 0};
	*highest = (struct class_config){.priority = UINT64_MAX};
	for (unsigned i = 0; i < config->routing.class_names.count; i++) {
		struct class_config class = classes_get(config, i);

		if (i == CLASS_HOLDFAST || !(classes >> i & 1))
			continue;
		if (((class.when_full == SPOOL_BLOCK && class.send == SEND_ALWAYS) ||
		     class.retain_ms) &&
		    class.priority > blocking->priority)
			*blocking = class;
		if (class.priority < highest->priority)
			*highest = class;
	}
	return blocking->priority > highest->priority;
}

static void warn_of_input(const struct config *config, const struct configured_input *input)
{
	const struct text_list *names = &config->routing.class_names;
	struct class_config blocking;
	struct class_config highest;
	struct err warning;

	for (size_t i = 0; i < names->count; i++) {
		if (!find_blocking(config, pipeline_classes(input->entry, names->items[i]),
				   &blocking, &highest))
			continue;
		conf_error(input->component.node, &warning,
			   "input %s can feed the classes %s and %s, so %s waits whenever %s is "
			   "full; read %s with an input of its own, or give %s %s",
			   input->component.id, highest.name, blocking.name, highest.name,
			   blocking.name, highest.name, blocking.name,
			   blocking.retain_ms ? "when_full: drop_oldest and retain: 0"
					      : "when_full: drop_oldest");
		log_warn("%s", warning.text);
		return;
	}
}

void classes_warn_of_blocking(const struct config *config)
{
	for (size_t i = 0; i < config->input_count; i++)
		warn_of_input(config, &config->inputs[i]);
}
