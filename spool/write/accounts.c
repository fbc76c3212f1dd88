#include "spool/write/accounts.h"

#include "spool/read/letters.h"

/* An inherited range also tells whose the dead letters of a forgotten output are. */
static void forget_passed_ranges(struct account *account)
{
	for (size_t i = account->owed_ranges.count; i-- > 1;) {
		const struct owed_range *range = &account->owed_ranges.items[i];

		if (range->until <= account->cursor &&
		    (class_account(account->cls, range->name) ||
		     letters_of(account->cls, account->id) == 0)) {
			free(account->owed_ranges.items[i].name);
			array_remove(&account->owed_ranges, i, 1);
		}
	}
}

uint64_t account_count_refused(const struct account *account, uint64_t next_seq)
{
	size_t count = 0;

	while (count < account->refused.count && account->refused.items[count] < next_seq)
		count++;
	return count;
}

uint64_t account_pass(struct staging *staged, struct account *account, uint64_t next_seq,
		      uint64_t passed, uint64_t *outcome)
{
	uint64_t refused = account_count_refused(account, next_seq);
	bool is_through = next_seq >= MIN(account->owed_until, account->cls->end.seq);

	passed = is_through ? account->waiting : MIN(passed, account->waiting);
	array_remove(&account->refused, 0, (size_t)refused);
	refused = MIN(refused, passed);
	account->waiting -= passed;
	account->dead += refused;
	*outcome += passed - refused;
	account->cursor = next_seq;
	forget_passed_ranges(account);
	staging_note_change(staged);
	return passed - refused;
}
