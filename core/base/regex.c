#include "core/base/regex.h"

#include "core/base/clock.h"
#include "core/base/utf8.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MATCH_LIMIT = 1000 * 1000, FIRST_STACK = 32 * 1024, STACK_LIMIT = 1024 * 1024 };
enum { LONG_SUBJECT = 2048, CPU_LIMIT_MS = 250, CPU_LIMIT_NS_PER_BYTE = 100 };

/* A pattern is compiled in up to four forms, each when a subject first needs it. */
enum form {
	/* Where pattern and subject are ASCII, matching bytes comes to the same and is faster. */
	FORM_BYTES = 1 << 0,
	/* The match limit starts anew wherever a match is tried, so it does not bound the time
	 * spent on a long subject. This slower form reports each step. */
	FORM_TIMED = 1 << 1,
	FORM_COUNT = 1 << 2,
};

struct compiled {
	pcre2_code *code;
	bool has_jit;
};

/* PCRE2's own mode for stray bytes lets nothing match them, so `.*` would end at one and `\S+`
 * would find half a secret. A copy with U+FFFD in their place is searched instead. */
struct repaired {
	struct buf text;
	size_t at; /* in `text`, and the same place in the subject */
	size_t subject_at;
};

struct regex {
	struct str pattern;
	pcre2_code *characters; /* what each form is a copy of, unless it can do better */
	struct compiled forms[FORM_COUNT];
	pcre2_match_data *match;
	pcre2_match_context *limits;
	pcre2_jit_stack *stack; /* NULL where there is no JIT */
	PCRE2_SIZE *spans;

	struct str subject;
	enum { SUBJECT_ASCII, SUBJECT_VALID, SUBJECT_INVALID } kind;
	struct repaired repaired;
	int64_t last_tick_ns;
	int64_t give_up_at_ns; /* of CPU time; 0 until the search has lasted a tick */
};

static void release(void *resource)
{
	struct regex *regex = resource;

	buf_free(&regex->repaired.text);
	pcre2_jit_stack_free(regex->stack);
	pcre2_match_context_free(regex->limits);
	pcre2_match_data_free(regex->match);
	for (size_t i = 0; i < FORM_COUNT; i++)
		pcre2_code_free(regex->forms[i].code);
	pcre2_code_free(regex->characters);
}

/* CPU time decides, so that a busy machine changes no result. It is costly to read, so it is read
 * only when the cheap clock has ticked. */
static int on_step(pcre2_callout_block *step, void *context)
{
	struct regex *regex = context;
	int64_t tick_ns = clock_coarse_ns();

	if (tick_ns == regex->last_tick_ns)
		return 0;
	regex->last_tick_ns = tick_ns;

	int64_t used_ns = clock_thread_cpu_ns();
	if (!regex->give_up_at_ns)
		regex->give_up_at_ns = used_ns + CPU_LIMIT_MS * NS_PER_MS +
				       (int64_t)step->subject_length * CPU_LIMIT_NS_PER_BYTE;
	return used_ns < regex->give_up_at_ns ? 0 : PCRE2_ERROR_CALLOUT;
}

static pcre2_code *compile(struct str pattern, uint32_t options, struct err *err)
{
	int cause;
	PCRE2_SIZE offset;
	PCRE2_UCHAR reason[200];
	pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len,
					 PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C | options, &cause,
					 &offset, NULL);

	if (!code) {
		pcre2_get_error_message(cause, reason, sizeof(reason));
		err_set(err, 0, "bad regular expression: %s, at character %zu",
			(const char *)reason, offset);
	}
	return code;
}

/* Go and Ruby take the hyphen in [\w-.] for itself, where PCRE2 wants it escaped. */
static struct str escape_hyphens(struct arena *arena, struct str pattern)
{
	char *text = arena_alloc(arena, 2 * pattern.len);
	size_t len = 0;

	for (size_t at = 0; at < pattern.len; at++) {
		text[len++] = pattern.ptr[at];
		if (pattern.ptr[at] != '\\' || ++at == pattern.len)
			continue;
		text[len++] = pattern.ptr[at];
		if (strchr("dDsSwW", pattern.ptr[at]) &&
		    str_starts_with(str_skip(pattern, at + 1), STR("-")))
			text[len++] = '\\';
	}
	return str_of(text, len);
}

/* Two common mistakes that PCRE2 would take for literal text, so that the pattern never matches. */
static int refuse_mistakes(struct str pattern, struct err *err)
{
	while (pattern.len) {
		if (pattern.ptr[0] == '\b')
			return err_set(err, -EINVAL,
				       "in double quotes \\b is a backspace; put the regular "
				       "expression in single quotes");
		if (pattern.len > 2 && str_starts_with(pattern, STR("%{")) &&
		    isupper((unsigned char)pattern.ptr[2]))
			return err_set(err, -EINVAL,
				       "only grok knows patterns such as %%{IP}; write out the "
				       "regular expression, or \\%%{ for the text itself");
		pattern = str_skip(pattern, pattern.ptr[0] == '\\' && pattern.len > 1 ? 2 : 1);
	}
	return 0;
}

int regex_compile(struct regex **regex, struct arena *arena, struct str pattern, struct err *err)
{
	if (refuse_mistakes(pattern, err) != 0)
		return -EINVAL;

	pcre2_code *code = compile(pattern, PCRE2_UTF, err);
	if (!code) {
		pattern = escape_hyphens(arena, pattern);
		code = compile(pattern, PCRE2_UTF, err);
	}
	if (!code)
		return -EINVAL;

	struct regex *made = ARENA_NEW(arena, struct regex);
	made->pattern = arena_copy(arena, pattern);
	made->characters = code;
	made->match = mem_check(pcre2_match_data_create_from_pattern(code, NULL));
	made->spans = pcre2_get_ovector_pointer(made->match);
	made->limits = mem_check(pcre2_match_context_create(NULL));
	pcre2_set_match_limit(made->limits, MATCH_LIMIT);
	pcre2_set_heap_limit(made->limits, STACK_LIMIT / 1024);
	pcre2_set_callout(made->limits, on_step, made);
	arena_defer(arena, release, made);
	*regex = made;
	return 0;
}

static void compile_form(struct regex *regex, unsigned form)
{
	uint32_t timed = form & FORM_TIMED ? PCRE2_AUTO_CALLOUT : 0;
	pcre2_code *code = NULL;
	struct err ignored;

	if (form & FORM_BYTES && utf8_is_ascii(regex->pattern))
		code = compile(regex->pattern, timed, &ignored); /* fails for \x{100} and above */
	if (!code && timed)
		code = compile(regex->pattern, timed | PCRE2_UTF, &ignored); /* may be too large */
	if (!code)
		code = mem_check(pcre2_code_copy(regex->characters));

	bool has_jit = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0;
	size_t jit_size = 0; /* stays so after (*NO_JIT) */
	pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &jit_size);
	regex->forms[form] = (struct compiled){code, has_jit && jit_size > 0};
	if (has_jit && !regex->stack) {
		regex->stack = mem_check(pcre2_jit_stack_create(FIRST_STACK, STACK_LIMIT, NULL));
		pcre2_jit_stack_assign(regex->limits, NULL, regex->stack);
	}
}

/* The text is valid UTF-8. */
static enum regex_result match(struct regex *regex, struct str text, size_t from)
{
	unsigned form = (regex->kind == SUBJECT_ASCII ? FORM_BYTES : 0U) |
			(text.len - from > LONG_SUBJECT ? FORM_TIMED : 0U);
	const struct compiled *compiled = &regex->forms[form];

	if (!compiled->code)
		compile_form(regex, form);
	int rc = (compiled->has_jit ? pcre2_jit_match : pcre2_match)(
		compiled->code, (PCRE2_SPTR)text.ptr, text.len, from, PCRE2_NO_UTF_CHECK,
		regex->match, regex->limits);

	if (rc >= 0)
		return REGEX_MATCH;
	return rc == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_GAVE_UP;
}

/* Moves by one byte of the subject. That is three of the copy if only the copy has U+FFFD there. */
static void step_forward(struct repaired *copy, struct str subject)
{
	bool is_stray =
		str_starts_with(str_skip(buf_str(&copy->text), copy->at), STR(UTF8_REPLACEMENT)) &&
		!str_starts_with(str_skip(subject, copy->subject_at), STR(UTF8_REPLACEMENT));

	copy->at += is_stray ? 3 : 1;
	copy->subject_at++;
}

static void step_back(struct repaired *copy, struct str subject)
{
	bool is_stray =
		str_ends_with(str_head(buf_str(&copy->text), copy->at), STR(UTF8_REPLACEMENT)) &&
		!str_ends_with(str_head(subject, copy->subject_at), STR(UTF8_REPLACEMENT));

	copy->at -= is_stray ? 3 : 1;
	copy->subject_at--;
}

/* Makes the spans of a match in the copy those of the subject. */
static void translate_spans(struct regex *regex)
{
	struct repaired *copy = &regex->repaired;

	for (size_t i = 0; i < 2 * (regex_group_count(regex) + 1); i++) {
		if (regex->spans[i] == PCRE2_UNSET)
			continue;
		while (copy->at < regex->spans[i])
			step_forward(copy, regex->subject);
		while (copy->at > regex->spans[i])
			step_back(copy, regex->subject);
		regex->spans[i] = copy->subject_at;
	}
}

static enum regex_result match_repaired(struct regex *regex, size_t from)
{
	struct repaired *copy = &regex->repaired;

	if (copy->text.len == 0) {
		utf8_add_valid(&copy->text, regex->subject);
		copy->at = copy->subject_at = 0;
	}
	while (copy->subject_at < from)
		step_forward(copy, regex->subject);
	while (copy->subject_at > from)
		step_back(copy, regex->subject);

	enum regex_result result = match(regex, buf_str(&copy->text), copy->at);
	if (result == REGEX_MATCH)
		translate_spans(regex);
	/* Only a caller that has gone on once is likely to go on again. */
	if (from == 0 || result != REGEX_MATCH)
		buf_free(&copy->text);
	return result;
}

enum regex_result regex_search(struct regex *regex, struct str subject, size_t from)
{
	if (!subject.ptr)
		subject = STR("");
	/* The searches that go on from a match share the first one's time, and what it found out.
	 */
	if (from == 0 || subject.ptr != regex->subject.ptr || subject.len != regex->subject.len) {
		regex->subject = subject;
		regex->kind = utf8_is_ascii(subject)   ? SUBJECT_ASCII
			      : utf8_is_valid(subject) ? SUBJECT_VALID
						       : SUBJECT_INVALID;
		regex->repaired.text.len = 0;
		regex->give_up_at_ns = 0;
	}
	return regex->kind == SUBJECT_INVALID ? match_repaired(regex, from)
					      : match(regex, subject, from);
}

struct str regex_group(const struct regex *regex, size_t group)
{
	const PCRE2_SIZE *span = &regex->spans[2 * group];

	if (span[0] == PCRE2_UNSET || span[1] < span[0])
		return STR_NONE;
	return str_of(regex->subject.ptr + span[0], span[1] - span[0]);
}

size_t regex_group_count(const struct regex *regex)
{
	return pcre2_get_ovector_count(regex->match) - 1;
}

const char *regex_group_name(const struct regex *regex, size_t group)
{
	uint32_t count;
	uint32_t entry_size;
	PCRE2_SPTR entry;

	pcre2_pattern_info(regex->characters, PCRE2_INFO_NAMECOUNT, &count);
	pcre2_pattern_info(regex->characters, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
	pcre2_pattern_info(regex->characters, PCRE2_INFO_NAMETABLE, &entry);
	for (; count > 0; count--, entry += entry_size)
		if (((size_t)entry[0] << 8 | entry[1]) == group)
			return (const char *)entry + 2;
	return NULL;
}

enum regex_result regex_list_search(const struct regex_list *list, struct str subject)
{
	enum regex_result worst = REGEX_NO_MATCH;

	for (size_t i = 0; i < list->count; i++) {
		enum regex_result result = regex_search(list->items[i], subject, 0);

		if (result == REGEX_MATCH)
			return result;
		worst = MIN(worst, result);
	}
	return worst;
}
