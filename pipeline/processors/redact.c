/* Masks secrets before the event is stored. It errs towards masking: it also runs when its
 * condition cannot be decided, and text that a pattern cannot finish is masked to its end. */
#include "core/config/suggest.h"
#include "core/event/merge.h"
#include "pipeline/parsing/secrets.h"
#include "pipeline/processor.h"
#include "pipeline/substitution.h"

#include <stdio.h>

struct detector {
	struct regex *regex;
	const struct secret_preset *built_in; /* if not NULL, every group is a secret */
};

struct redact {
	struct path_list fields;
	struct regex_list patterns;
	struct text_list presets;
	struct text_list keys;
	const char *replacement;

	struct detector *detectors;
	size_t detector_count;
	struct regex *secret_name; /* of a field; NULL without `keys` */
	struct origin_memo memo;
	bool gave_up;
};

static const struct setting settings[] = {
	SETTING("patterns", as_regexes, struct redact, patterns, NULL,
		"Mask what these match, or only the groups named `secret` if a match has any."),
	SETTING("presets", as_list, struct redact, presets, NULL,
		"Mask these: authorization, aws_access_key, credit_card, email, ipv4, jwt, "
		"private_key, url_password."),
	SETTING("keys", as_list, struct redact, keys, NULL,
		"Mask the value of a field with such a name, at any depth, and what follows "
		"`name=` or `name:` in text. Case is ignored, and db_password and dbPassword count "
		"as password."),
	SETTING("fields", as_fields, struct redact, fields, NULL,
		"Look only in these fields. By default it looks in all."),
	SETTING("replacement", as_text, struct redact, replacement, "[REDACTED]",
		"What stands in a secret's place. For a whole match of `patterns`, $1 or $name is "
		"a group."),
	SETTINGS_END,
};

static int add_detector(struct redact *self, struct str pattern,
			const struct secret_preset *built_in, struct arena *arena, struct err *err)
{
	struct detector *detector = &self->detectors[self->detector_count++];

	*detector = (struct detector){.built_in = built_in};
	return regex_compile(&detector->regex, arena, pattern, err);
}

static int add_preset(struct redact *self, const struct conf_node *name, struct err *err)
{
	struct suggestion suggestion = {.typed = name->text};

	for (size_t i = 0; i < secret_preset_count; i++) {
		const struct secret_preset *preset = &secret_presets[i];

		if (strcmp(name->text, preset->name) == 0)
			return add_detector(self, str_from(preset->pattern), preset, name->arena,
					    err);
		suggest_consider(&suggestion, preset->name);
	}
	return suggest_error(&suggestion, name, "preset", err);
}

static int add_keys(struct redact *self, const struct conf_node *keys, struct err *err)
{
	static const struct secret_preset no_checks;
	struct buf pattern = {0};

	CONF_EACH (key, keys)
		if (!*key->text || strchr(key->text, '\\'))
			return conf_error(key, err, "expected a name such as password");
	buf_add_str(&pattern, STR("(?i)(?:"));
	CONF_EACH (key, keys) {
		secret_add_key(&pattern, str_from(key->text));
		buf_add_char(&pattern, key->next ? '|' : ')');
	}
	size_t names_end = pattern.len;
	buf_add_str(&pattern, STR("\\z"));
	int rc = regex_compile(&self->secret_name, keys->arena, buf_str(&pattern), err);

	pattern.len = names_end;
	buf_add_str(&pattern, str_from(secret_after_key));
	if (rc == 0)
		rc = add_detector(self, buf_str(&pattern), &no_checks, keys->arena, err);
	buf_free(&pattern);
	return rc == 0 ? 0 : conf_error(keys, err, "%s", err->text);
}

/* One replacement serves all the patterns, so it need only suit one of them. */
static int check_replacement(const struct redact *self, const struct conf_node *node,
			     struct err *err)
{
	for (size_t i = 0; i < self->patterns.count; i++)
		if (substitution_check_template(self->patterns.items[i],
						str_from(self->replacement), err) == 0)
			return 0;
	return self->patterns.count ? conf_error(conf_at(node, "replacement"), err, "%s", err->text)
				    : 0;
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct redact *self = state;
	size_t count = self->patterns.count + self->presets.count + (self->keys.count > 0);
	int rc = check_replacement(self, node, err);

	if (count == 0)
		return conf_error(node, err, "needs `patterns`, `presets` or `keys`");
	self->detectors = arena_array(node->arena, count, sizeof(struct detector));
	for (size_t i = 0; i < self->patterns.count; i++)
		self->detectors[self->detector_count++].regex = self->patterns.items[i];
	CONF_EACH (name, conf_find(node, "presets"))
		if (rc == 0)
			rc = add_preset(self, name, err);
	return rc == 0 && self->keys.count ? add_keys(self, conf_find(node, "keys"), err) : rc;
}

static void mask(const struct redact *self, struct substitution *walk, struct str secret,
		 struct buf *out)
{
	if (secret.len == 0)
		return;
	/* Groups may overlap: what an earlier one left of this one is masked still. */
	size_t start = (size_t)(secret.ptr - walk->subject.ptr);
	if (start < walk->copied)
		walk->copied = MAX(walk->copied, start + secret.len);
	else if (substitution_skip(walk, out, secret))
		buf_add_str(out, str_from(self->replacement));
}

/* People use groups for choices and repeats too, and masking only those would leave the secret. */
static bool is_secret_group(const struct detector *detector, size_t group)
{
	if (!regex_group(detector->regex, group).ptr)
		return false;
	if (detector->built_in)
		return true;
	const char *name = regex_group_name(detector->regex, group);
	return name && strcmp(name, "secret") == 0;
}

static void mask_match(const struct redact *self, const struct detector *detector,
		       struct substitution *walk, struct buf *out)
{
	struct str whole = regex_group(detector->regex, 0);
	bool has_secret_group = false;

	if (detector->built_in && detector->built_in->confirm &&
	    !detector->built_in->confirm(whole))
		return;
	for (size_t group = 1; group <= regex_group_count(detector->regex); group++) {
		if (is_secret_group(detector, group)) {
			has_secret_group = true;
			mask(self, walk, regex_group(detector->regex, group), out);
		}
	}
	if (has_secret_group)
		return;
	if (!detector->built_in && whole.len && substitution_skip(walk, out, whole))
		substitution_add_template(out, detector->regex, str_from(self->replacement));
	else
		mask(self, walk, whole, out);
}

/* Leaves the new text in `out`, if there is any. */
static bool mask_matches(struct redact *self, const struct detector *detector, struct str text,
			 struct buf *out)
{
	struct substitution walk = {.subject = text};
	enum regex_result result;

	if (detector->built_in && detector->built_in->may_contain &&
	    !detector->built_in->may_contain(text))
		return false;
	out->len = 0;
	while ((result = substitution_next(&walk, detector->regex)) == REGEX_MATCH &&
	       !substitution_is_overgrown(&walk, out))
		mask_match(self, detector, &walk, out);
	if (result != REGEX_NO_MATCH) {
		self->gave_up = true;
		mask(self, &walk, str_skip(walk.subject, walk.copied), out);
	}
	if (walk.has_changed)
		substitution_finish(&walk, out);
	return walk.has_changed;
}

/* The detectors hand the text on in two buffers, so that the event is given one copy. */
static bool mask_text(struct redact *self, struct str text, struct value *masked,
		      struct workspace *work)
{
	struct buf spare = {0};
	struct buf *out = &work->scratch;
	bool has_changed = false;

	for (size_t i = 0; text.len && i < self->detector_count; i++) {
		if (mask_matches(self, &self->detectors[i], text, out)) {
			has_changed = true;
			text = buf_str(out);
			out = out == &spare ? &work->scratch : &spare;
		}
	}
	if (has_changed)
		*masked = value_string(arena_copy(work->arena, text));
	buf_free(&spare);
	return has_changed;
}

/* True if the value changed. What it shared with others has not. */
static bool scrub(struct redact *self, struct str key, struct value *value, struct workspace *work)
{
	bool has_changed = false;

	if (self->secret_name && key.len &&
	    regex_search(self->secret_name, key, 0) != REGEX_NO_MATCH) {
		*value = value_string(str_from(self->replacement));
		return true;
	}
	for (uint32_t i = 0; value_has_members(value) && i < value->count; i++) {
		struct value member = value->members[i].value;

		if (value->capacity == 0)
			member = value_share(member);
		if (scrub(self, value->members[i].key, &member, work)) {
			value_unshare(work->arena, value);
			value->members[i].value = member;
			has_changed = true;
		}
	}

	/* A card's number is as secret without quotes. */
	if (value->type == VALUE_INT) {
		char digits[24];

		snprintf(digits, sizeof(digits), "%lld", (long long)value->integer);
		return mask_text(self, str_from(digits), value, work);
	}
	if (value->type == VALUE_STRING || value->type == VALUE_NUMBER)
		return mask_text(self, value->text, value, work);
	return has_changed;
}

static void scrub_everything(struct redact *self, struct event *event, struct workspace *work)
{
	struct value message = value_string(event->message);

	if (!origin_memo_recall(&self->memo, event->origin, work)) {
		struct origin *origin = origin_derive(work->arena, event->origin);
		bool has_changed = scrub(self, STR(""), &origin->fields, work);

		self->memo.after = has_changed ? origin : event->origin;
	}
	event->origin = self->memo.after;
	if (event->fields)
		scrub(self, STR(""), event->fields, work);
	if (event->message.ptr && scrub(self, STR("message"), &message, work))
		event->message = message.text;
}

static bool looks_like_json(const struct value *value)
{
	return value->type == VALUE_STRING &&
	       (str_starts_with(value->text, STR("{")) || str_starts_with(value->text, STR("[")));
}

static void scrub_place(struct redact *self, const struct path *place, struct str key,
			bool only_json, struct event *event, struct workspace *work)
{
	struct value value;

	if (event_get(event, work->arena, place, &value) &&
	    (!only_json || looks_like_json(&value)) && scrub(self, key, &value, work))
		event_set(event, work->arena, place, value);
}

/* The field may have given way to one of Holdfast's, or be inside an object that became text. */
static void scrub_field(struct redact *self, const struct path *field, struct event *event,
			struct workspace *work)
{
	for (struct path place = *field; place.count > 0; place.count--, place.text = STR("")) {
		struct str key = place.parts[place.count - 1];
		bool is_above = place.count < field->count;

		scrub_place(self, &place, key, is_above, event, work);
		if (value_get(event_view(event), STR(EVENT_CONFLICTS))) {
			struct path displaced = conflict_path(work->arena, &place);

			scrub_place(self, &displaced, key, is_above, event, work);
		}
	}
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	struct redact *self = state;

	self->gave_up = false;
	if (self->fields.count == 0)
		scrub_everything(self, event, work);
	for (size_t i = 0; i < self->fields.count; i++)
		scrub_field(self, &self->fields.items[i], event, work);
	return self->gave_up ? PROCESSOR_GAVE_UP : PROCESSOR_DONE;
}

const struct processor_type redact_processor = {
	.name = "redact",
	.summary = "Masks secrets, so that they reach neither the spool nor an output.",
	.settings = settings,
	.size = sizeof(struct redact),
	.runs_if_undecided = true,
	.check = check,
	.run = run,
};
