#include "outputs/s3/settings.h"

#include "core/base/units.h"
#include "core/config/suggest.h"

#define LONGEST_LOCK_MS (UINT64_C(36500) * 24 * 3600 * 1000) /* as on Amazon's S3 */

const struct setting s3_output_settings[] = {
	SETTING_GROUP("", struct s3_output, bucket, s3_settings),
	SETTING("object_lock.mode", as_choice, struct s3_output, lock_mode, "none",
		"Lock each object. In governance mode a user with the permission can lift the "
		"lock; "
		"in compliance mode nobody can.",
		.choices = CHOICES("none", "governance", "compliance")),
	SETTING("object_lock.retain", as_duration, struct s3_output, retain_ms, NULL,
		"For how long, from the time at which it is stored.", .max = LONGEST_LOCK_MS),
	SETTING("object_lock.classes", as_section, struct s3_output, class_retention, NULL,
		"Other periods for some classes, such as {audit: 3650d, debug: 0s}. 0s is no "
		"lock."),
	SETTING("decrypt", as_bool, struct s3_output, decrypt, "false",
		"Allow this output on an encrypted spool. Holdfast does not encrypt the objects."),
	SETTINGS_END,
};

static bool parse_period(const struct conf_node *node, uint64_t *ms)
{
	return node->kind == CONF_SCALAR && units_parse_duration(str_from(node->text), ms) &&
	       *ms <= LONGEST_LOCK_MS;
}

uint64_t s3_output_retain_ms(const struct s3_output *config, const char *class_name)
{
	const struct conf_node *own = conf_find(config->class_retention, class_name);
	uint64_t ms;

	return own && parse_period(own, &ms) ? ms : config->retain_ms;
}

static int check_lock(const struct s3_output *config, const struct conf_node *node, struct err *err)
{
	const struct conf_node *lock = conf_at(node, "object_lock");
	bool has_period = conf_given(node, "object_lock.retain");
	uint64_t ms;

	if (config->lock_mode == LOCK_NONE && (has_period || config->class_retention))
		return conf_error(lock, err, "needs a mode: governance or compliance");
	if (config->lock_mode != LOCK_NONE && !has_period)
		return conf_error(lock, err, "needs `retain`, such as 2557d");
	if (config->class_retention && config->class_retention->kind != CONF_MAP)
		return conf_error(config->class_retention, err,
				  "expected classes with periods, such as {audit: 3650d}");
	CONF_EACH (period, config->class_retention)
		if (!parse_period(period, &ms))
			return conf_error(period, err, "expected a duration of at most 36500d");
	return 0;
}

static struct str without_last_slash(const char *url)
{
	struct str text = str_from(url ? url : "");

	return str_head(text, text.len - str_ends_with(text, STR("/")));
}

static bool has_same(const struct conf_node *a, const struct conf_node *b, const char *key)
{
	return str_equal(without_last_slash(conf_text(a, key)),
			 without_last_slash(conf_text(b, key)));
}

/* Both would number the objects of one writer id. */
static int refuse_twin(const struct conf_node *node, struct err *err)
{
	CONF_EACH (other, node->parent) {
		const char *enabled = conf_text(other, "enabled");

		if (other == node)
			break;
		if (has_same(node, other, "url") && has_same(node, other, "endpoint") &&
		    !(enabled && strcmp(enabled, "false") == 0))
			return conf_error(conf_at(node, "url"), err,
					  "another output stores under this prefix; give each its "
					  "own, or send both routes to one");
	}
	return 0;
}

int s3_output_check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	struct s3_output *config = self;
	int rc = s3_check(&config->bucket, node, err);

	if (rc != 0)
		return rc;
	*hosts = (struct text_list){&config->bucket.bucket_url, 1};
	rc = check_lock(config, node, err);
	return rc == 0 ? refuse_twin(node, err) : rc;
}

static int check_class(const struct conf_node *period, const struct class_list *classes,
		       struct err *err)
{
	static const char *const built_in[] = {DEFAULT_CLASS_NAME, "holdfast"};
	struct suggestion suggestion = {.typed = period->key};

	for (size_t i = 0; i < classes->count + ARRAY_SIZE(built_in); i++) {
		const char *name =
			i < classes->count ? classes->items[i].name : built_in[i - classes->count];

		if (strcmp(name, period->key) == 0)
			return 0;
		suggest_consider(&suggestion, name);
	}
	return suggest_error(&suggestion, period, "class", err);
}

int s3_output_check_spool(void *self, struct conf_node *node, const struct spool_config *spool,
			  struct err *err)
{
	struct s3_output *config = self;
	int rc = 0;

	config->signing_key = spool->signing_key;
	if (spool->encryption_keys.count && !config->decrypt)
		return conf_error(node, err,
				  "the spool is encrypted and the objects would not be; set "
				  "`decrypt: true` to allow that");
	CONF_EACH (period, config->class_retention)
		if (rc == 0)
			rc = check_class(period, &spool->classes, err);
	return rc;
}
