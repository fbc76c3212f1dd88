/* Preloaded into the agent, this makes three calls take half a minute: looking up a name that ends
 * in .slow.invalid, syncing a file named "hung", and looking up a user. It creates a file of the
 * call's name in STALL_FOLDER when one begins. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The function that this one hides. */
#define NEXT(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static void stall(const char *what)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", getenv("STALL_FOLDER"), what);
	close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	for (unsigned left = 30; left > 0;)
		left = sleep(left);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
		struct addrinfo **found)
{
	if (!host || !strstr(host, ".slow.invalid") || (hints && hints->ai_flags & AI_NUMERICHOST))
		return NEXT(getaddrinfo)(host, port, hints, found);
	stall(host);
	return EAI_AGAIN;
}

int fdatasync(int fd)
{
	char link[32];
	char path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) > 0 && strcmp(basename(path), "hung") == 0)
		stall("fdatasync");
	return NEXT(fdatasync)(fd);
}

int getpwuid_r(uid_t uid, struct passwd *entry, char *room, size_t size, struct passwd **found)
{
	stall("getpwuid_r");
	*found = NULL;
	return EIO;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
