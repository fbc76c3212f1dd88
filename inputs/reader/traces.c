#include "inputs/reader/traces.h"

#include "core/base/buf.h"

#include <ctype.h>

/* Bits, so that a rule can follow several. */
enum phase {
	NOTHING = 1 << 0,
	LOGGED = 1 << 1,  /* an ordinary line, which a trace may follow */
	HEADING = 1 << 2, /* an exception without text */
	TEXT = 1 << 3,	  /* an exception's text, which may have further lines of any shape */
	FRAMES = 1 << 4,
	ANY = NOTHING | LOGGED | HEADING | TEXT | FRAMES,
};

/* A state is a phase, these flags, and a count of the lines of text. */
enum {
	UNMARKED = 1 << 5, /* this log's lines do not start with a time or level */
	LEADS_ON = 1 << 6, /* the latest line of text ends in a colon or comma */
	ONE_LINE = 1 << 7,
	MOST_TEXT_LINES = 100,
};

/* How the line of a logger starts: with a time or level, perhaps after a few short words. */
#define LEVEL "(TRACE|DEBUG|INFO|NOTICE|WARN(ING)?|ERROR|SEVERE|CRITICAL|FATAL)\\b"
#define CLOCK "\\d\\d?:\\d\\d:\\d\\d"
#define RECORD_START                                                                          \
	"^(<\\d+>|[IWEF]\\d{4} \\d|[\\[(]?(" LEVEL "|\\d{4}[-/.]\\d\\d[-/.]\\d\\d|\\d{10}\\b" \
	"|\\d\\d?[-/.]\\w{2,3}[-/.]\\d{2,4}\\b|\\d++(\\.\\d++){3} )|(time|ts|level)="         \
	"|\\{.{0,200}?\"(@?time(stamp)?|ts|(log\\.)?level)\":"                                \
	"|([^\\s'\"]{1,60}+ {1,8}+){0,4}[\\[(]?(" CLOCK "|" LEVEL "))"

#define PYTHON_TRACEBACK "Traceback \\(most recent call last\\):"

struct rule {
	enum trace_language language;
	unsigned after;
	const char *pattern; /* NULL for a further line of text */
	enum phase next;     /* NOTHING: the line starts another event */
};

static const struct rule rules[] = {
	{TRACE_JAVA, ANY, "^(\\s+at |\\s+\\.\\.\\. \\d+ )", FRAMES},
	{TRACE_JAVA, ANY, "^\\s*(Caused by|Suppressed): ", TEXT},
	{TRACE_JAVA, NOTHING, "^Exception in thread ", TEXT},
	{TRACE_JAVA, TEXT, "^Exception in thread ", NOTHING},
	{TRACE_JAVA, NOTHING | LOGGED,
	 "^([\\w$]++\\.)++[\\w$]*(Exception|Error|Throwable|Fault|Failure)\\b", TEXT},
	{TRACE_JAVA, TEXT, "^\\s", TEXT},
	{TRACE_JAVA, TEXT, NULL, TEXT},
	{TRACE_JAVA, HEADING | FRAMES, "^\\s+\\S", FRAMES},
	{TRACE_JAVA, LOGGED, "^$", LOGGED},

	{TRACE_PYTHON, NOTHING, PYTHON_TRACEBACK "$", FRAMES},
	{TRACE_PYTHON, LOGGED, "^\\s*(\\+ Exception Group )?" PYTHON_TRACEBACK, FRAMES},
	{TRACE_PYTHON, FRAMES, "^\\s", FRAMES},
	{TRACE_PYTHON, FRAMES, "^[A-Za-z_][\\w.<>]*+(: |:?$)", TEXT},
	{TRACE_PYTHON, TEXT | HEADING, "^(During handling of the above|The above exception was)",
	 LOGGED},
	{TRACE_PYTHON, TEXT, "^\\S.*" PYTHON_TRACEBACK "$|^" PYTHON_TRACEBACK, NOTHING},
	{TRACE_PYTHON, TEXT,
	 "^(\\s|$|\\[(SQL|parameters): |\\(Background on |(LINE \\d+|DETAIL|HINT): )", TEXT},
	{TRACE_PYTHON, TEXT, NULL, TEXT},
	{TRACE_PYTHON, HEADING, "^(\\s|$)", HEADING},
	{TRACE_PYTHON, LOGGED, "^$", LOGGED},

	{TRACE_GO, NOTHING, "^(panic: |fatal error: |SIG[A-Z]+: )", TEXT},
	{TRACE_GO, ANY, "^(goroutine \\d+ .*\\]|runtime stack):$", FRAMES},
	{TRACE_GO, TEXT, "^(\\s|\\[signal |PC=)", TEXT},
	{TRACE_GO, TEXT, NULL, TEXT},
	{TRACE_GO, FRAMES, "^(\\t|$|created by |\\.\\.\\.|exit status \\d|[^\\s(]++\\(.*\\)$)",
	 FRAMES},
};

struct trace_grammar {
	enum trace_language language;
	struct regex *record_start;
	struct regex *exception;
	struct regex *patterns[ARRAY_SIZE(rules)]; /* of this language */
};

int trace_grammar_compile(struct trace_grammar **grammar, struct arena *arena,
			  enum trace_language language, struct err *err)
{
	*grammar = ARENA_NEW(arena, struct trace_grammar);
	(*grammar)->language = language;

	int rc = regex_compile(&(*grammar)->record_start, arena, STR(RECORD_START), err);
	if (rc == 0)
		rc = regex_compile(&(*grammar)->exception, arena,
				   STR("(Exception|Error|Throwable): "), err);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(rules); i++)
		if (rules[i].language == language && rules[i].pattern)
			rc = regex_compile(&(*grammar)->patterns[i], arena,
					   str_from(rules[i].pattern), err);
	return rc;
}

static int is_colour_parameter(int byte)
{
	return isdigit(byte) || byte == ';';
}

/* Loggers colour their lines, and so does Python itself on a terminal, such as a container's. */
static struct str without_colours(struct buf *plain, struct str line)
{
	if (line.len == 0 || !memchr(line.ptr, '\x1b', line.len))
		return line;
	for (struct str text; line.len > 0;) {
		str_cut(&line, '\x1b', &text);
		buf_add_str(plain, text);
		if (str_take_char(&line, '[')) {
			str_take_while(&line, is_colour_parameter);
			str_take_char(&line, 'm');
		}
	}
	return buf_str(plain);
}

static bool matches(struct regex *regex, struct str line)
{
	return regex_search(regex, line, 0) == REGEX_MATCH;
}

/* Text goes on until a logger's line. Where those cannot be told, Python's would never end: it has
 * no frames after it. There it goes on only if it says so. */
static bool is_text(const struct trace_grammar *grammar, unsigned state, struct str line)
{
	if (grammar->language == TRACE_PYTHON && (state & (UNMARKED | LEADS_ON)) == UNMARKED)
		return false;
	return state / ONE_LINE < MOST_TEXT_LINES && !matches(grammar->record_start, line);
}

/* The phase that the line leads to; NOTHING if it does not belong. */
static enum phase next_phase(const struct trace_grammar *grammar, unsigned state, struct str line)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].language == grammar->language && (rules[i].after & state) &&
		    (rules[i].pattern ? matches(grammar->patterns[i], line)
				      : is_text(grammar, state, line)))
			return rules[i].next;
	return NOTHING;
}

bool trace_continue(const struct trace_grammar *grammar, unsigned *state, struct str line)
{
	struct buf plain = {0};

	line = without_colours(&plain, line);
	unsigned next = next_phase(grammar, *state, line);
	if (next == TEXT && !(*state & TEXT) && !memchr(line.ptr, ':', line.len))
		next = HEADING;
	if (next == TEXT) {
		struct str words = str_trim(line);

		if (*state & TEXT)
			next += MIN(*state / ONE_LINE + 1, MOST_TEXT_LINES) * ONE_LINE;
		if (words.len && strchr(":,", words.ptr[words.len - 1]))
			next |= LEADS_ON;
	}
	if (next != NOTHING)
		*state = next | (*state & UNMARKED);
	buf_free(&plain);
	return next != NOTHING;
}

/* Some Java loggers put the exception on the line of the message. */
static unsigned ordinary_state(const struct trace_grammar *grammar, struct str line)
{
	if (grammar->language == TRACE_JAVA && matches(grammar->exception, line) &&
	    matches(grammar->record_start, line))
		return TEXT;
	if (grammar->language == TRACE_PYTHON && !matches(grammar->record_start, line))
		return LOGGED | UNMARKED;
	return LOGGED;
}

unsigned trace_begin(const struct trace_grammar *grammar, unsigned previous, struct str line)
{
	struct buf plain = {0};
	unsigned state = NOTHING | (previous & UNMARKED);

	line = without_colours(&plain, line);
	if (!trace_continue(grammar, &state, line))
		state = ordinary_state(grammar, line);
	buf_free(&plain);
	return state;
}
