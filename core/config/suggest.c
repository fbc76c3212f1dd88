#include "core/config/suggest.h"

#include "core/config/counterparts.h"

#include <ctype.h>
#include <stdio.h>

enum { LONGEST_NAME = 127 };

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(struct str a, struct str b)
{
	size_t rows[3][LONGEST_NAME + 1] = {{0}};

	for (size_t i = 0; i <= a.len; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3];
		const size_t *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b.len; j++) {
			if (i == 0 || j == 0) {
				row[j] = i + j;
				continue;
			}
			bool differ = tolower((unsigned char)a.ptr[i - 1]) !=
				      tolower((unsigned char)b.ptr[j - 1]);
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differ);
			if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] &&
			    a.ptr[i - 2] == b.ptr[j - 1])
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a.len % 3][b.len];
}

static bool is_nearest_counterpart(const char *typed, const char *valid)
{
	const char *counterparts = counterparts_of(typed);
	struct str rest = str_from(counterparts ? counterparts : "");
	struct str first;

	str_cut(&rest, ' ', &first);
	return first.len > 0 && str_equal(first, str_from(valid));
}

void suggest_consider(struct suggestion *suggestion, const char *valid)
{
	struct str typed = str_head(str_from(suggestion->typed), LONGEST_NAME);
	size_t distance = edit_distance(typed, str_head(str_from(valid), LONGEST_NAME));

	/* "check_interval" for "prospector.scanner.check_interval" counts as two edits. */
	if (typed.len > 3 && strstr(valid, suggestion->typed))
		distance = MIN(distance, 2);
	if (is_nearest_counterpart(suggestion->typed, valid))
		distance = 0;
	if (!suggestion->nearest[0] || distance < suggestion->distance) {
		suggestion->distance = distance;
		snprintf(suggestion->nearest, sizeof(suggestion->nearest), "%s", valid);
	}
}

int suggest_error(const struct suggestion *suggestion, const struct conf_node *node,
		  const char *what, struct err *err)
{
	if (suggestion->nearest[0])
		err_set(err, 0, "unknown %s \"%.100s\"; did you mean \"%s\"?", what,
			suggestion->typed, suggestion->nearest);
	else
		err_set(err, 0, "unknown %s \"%.100s\"; there are none", what, suggestion->typed);
	return node ? conf_error(node, err, "%s", err->text) : -EINVAL;
}
