#include "agent/run/supervisor.h"

#include "core/base/instance.h"
#include "core/base/log.h"
#include "core/base/str.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A guest's service manager listens for the program. */
static const char *supervisor_variable(const char *name)
{
	return instance_current()->is_guest ? NULL : getenv(name);
}

void supervisor_notify(const char *message)
{
	static _Thread_local struct log_fault fault;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const char *path = supervisor_variable("NOTIFY_SOCKET");
	size_t length = path ? strlen(path) : 0;

	if (length == 0 || length > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, length);
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
			     (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
		log_fault(&fault, "cannot notify the service manager at %s: %s", path,
			  strerror(errno));
	if (fd >= 0)
		close(fd);
}

uint64_t supervisor_watchdog_interval_ms(void)
{
	const char *text = supervisor_variable("WATCHDOG_USEC");
	uint64_t limit_us;

	return text && str_to_u64(str_from(text), &limit_us) ? MAX(limit_us / 1000 / 3, 1) : 0;
}
