#include "agent/control/user_name.h"

#include "core/base/arena.h"
#include "core/base/file.h"

#include <pwd.h>
#include <stdio.h>

static const char *account_name(struct arena *arena, uid_t uid, bool with_name)
{
	const size_t capacity = 16 * KIB;
	struct passwd entry;
	struct passwd *found = NULL;

	if (with_name)
		getpwuid_r(uid, &entry, arena_alloc(arena, capacity), capacity, &found);
	return found ? found->pw_name : arena_printf(arena, "uid %u", uid);
}

/* Behind sudo everybody is root, but the kernel remembers who logged in. */
static uid_t login_uid(struct arena *arena, const struct ucred *asker)
{
	struct buf text = {0};
	struct err unknown;
	uint64_t uid;
	bool is_known = file_read(arena_printf(arena, "/proc/%d/loginuid", asker->pid), KIB, &text,
				  &unknown) == 0 &&
			str_to_u64(str_trim(buf_str(&text)), &uid) && uid < (uid_t)-1;

	buf_free(&text);
	return is_known ? (uid_t)uid : asker->uid;
}

struct user_name user_name_of(const struct ucred *asker, bool with_names)
{
	struct arena arena = {0};
	struct user_name user;
	const char *name = account_name(&arena, asker->uid, with_names);
	uid_t login = login_uid(&arena, asker);

	if (login != asker->uid)
		name = arena_printf(&arena, "%s as %s", account_name(&arena, login, with_names),
				    name);
	snprintf(user.text, sizeof(user.text), "%s", name);
	arena_free(&arena);
	return user;
}
