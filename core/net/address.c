#include "core/net/address.h"

#include "core/base/instance.h"
#include "core/base/mem.h"
#include "core/base/str.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int parse_path(struct address *address, struct str path, struct err *err)
{
	const size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;

	if (str_starts_with(path, STR("//")))
		path = str_skip(path, 2);
	if (path.len == 0 || path.len > longest)
		return err_set(err, -EINVAL, "the path of a Unix socket has 1 to %zu bytes",
			       longest);
	memcpy(address->host, path.ptr, path.len);
	address->is_unix = true;
	return 0;
}

static bool is_host(struct str host)
{
	for (size_t i = 0; i < host.len; i++) {
		if (!isalnum((unsigned char)host.ptr[i]) && !strchr("-._:%", host.ptr[i]))
			return false;
	}
	return true;
}

/* Leaves the port's ptr NULL if there is none. */
static bool split_host(const char *text, struct str *host, struct str *port)
{
	struct str rest = str_from(text);
	struct in6_addr unused;

	*port = STR_NONE;
	if (inet_pton(AF_INET6, text, &unused) == 1) {
		*host = rest;
	} else if (text[0] == '[') {
		rest = str_skip(rest, 1);
		if (!str_cut(&rest, ']', host) || (rest.len && rest.ptr[0] != ':'))
			return false;
		if (rest.len)
			*port = str_skip(rest, 1);
	} else if (str_cut(&rest, ':', host)) {
		*port = rest;
	}
	return *text && is_host(*host);
}

int address_from_text(struct address *address, const char *text, uint16_t default_port,
		      struct err *err)
{
	uint64_t number = default_port;
	struct str host;
	struct str port;

	*address = (struct address){0};
	if (str_starts_with(str_from(text), STR("unix:")))
		return parse_path(address, str_from(text + strlen("unix:")), err);
	/* The text is not repeated: a URL given by mistake may hold a password. */
	if (strstr(text, "://"))
		return err_set(err, -EINVAL, "expected host:port, not a URL");
	if (!split_host(text, &host, &port) || host.len >= sizeof(address->host))
		return err_set(err, -EINVAL,
			       "expected host:port, [IPv6 address]:port or unix:/path");
	if (!port.ptr && default_port == 0)
		return err_set(err, -EINVAL, "a port is needed, as in %s:5170", text);
	if ((port.ptr && !str_to_u64(port, &number)) || number == 0 || number > UINT16_MAX)
		return err_set(err, -EINVAL, "the port must be a number from 1 to 65535");
	if (host.len == 0)
		host = STR("127.0.0.1");
	memcpy(address->host, host.ptr, host.len);
	address->port = (uint16_t)number;
	return 0;
}

/* Returns how many endpoints it has filled in. If none, it sets *failure. */
static int look_up(const struct address *address, int family, int flags, struct endpoint *endpoints,
		   int most, const char **failure)
{
	const struct addrinfo hints = {
		.ai_family = family, .ai_socktype = SOCK_STREAM, .ai_flags = flags};
	struct addrinfo *found;
	char port[8];
	int count = 0;

	snprintf(port, sizeof(port), "%u", address->port);

	int rc = getaddrinfo(address->host, port, &hints, &found);

	if (rc != 0) {
		*failure = rc == EAI_SYSTEM ? strerror(errno) : gai_strerror(rc);
		return 0;
	}
	for (const struct addrinfo *one = found; one && count < most; one = one->ai_next) {
		endpoints[count].len = one->ai_addrlen;
		memcpy(&endpoints[count++].storage, one->ai_addr, one->ai_addrlen);
	}
	freeaddrinfo(found);
	return count;
}

int address_look_up(const struct address *address, struct endpoint *endpoints, int most,
		    struct err *err)
{
	const char *failure = "";
	int count = look_up(address, AF_UNSPEC, 0, endpoints, most, &failure);

	return count ? count
		     : err_set(err, -EADDRNOTAVAIL, "cannot look up %s: %s", address->host,
			       failure);
}

/* IPv4 first: senders that are told "localhost" may try only 127.0.0.1. */
void address_look_up_local(struct address *address)
{
	if (!look_up(address, AF_INET, 0, &address->local, 1, &address->lookup_failure))
		look_up(address, AF_INET6, 0, &address->local, 1, &address->lookup_failure);
}

int address_in_folder(struct address *address, const char *folder, const char *name,
		      struct err *err)
{
	int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder_fd < 0)
		return err_errno(err, "open %s", folder);
	*address = (struct address){.is_unix = true};
	snprintf(address->host, sizeof(address->host), "/proc/self/fd/%d/%s", folder_fd, name);
	return folder_fd;
}

bool address_to_endpoint(const struct address *address, struct endpoint *endpoint)
{
	struct sockaddr_un local = {.sun_family = AF_UNIX};
	const char *is_name;

	if (!address->is_unix)
		return look_up(address, AF_UNSPEC, AI_NUMERICHOST, endpoint, 1, &is_name) > 0;
	memcpy(local.sun_path, address->host, sizeof(local.sun_path) - 1);
	memcpy(&endpoint->storage, &local, sizeof(local));
	endpoint->len = sizeof(local);
	return true;
}

static void remove_if_abandoned(const char *path, const struct endpoint *endpoint, int type)
{
	struct stat status;

	if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
		return;
	int probe = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (probe < 0)
		return;
	if (connect(probe, &endpoint->any, endpoint->len) != 0 && errno == ECONNREFUSED)
		unlink(path);
	close(probe);
}

/* It is not told of a close, so the inode says whether the descriptor is still this socket. */
struct bound_socket {
	struct bound_socket *next;
	int fd;
	struct stat identity;
};

static int open_socket(int family, int type)
{
	struct instance *instance = instance_current();
	struct bound_socket *bound = mem_alloc(sizeof(*bound));
	int fd = bound->fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (instance->is_guest && fd >= 0 && fstat(fd, &bound->identity) == 0) {
		bound->next = instance->bound_sockets;
		instance->bound_sockets = bound;
	} else {
		free(bound);
	}
	return fd;
}

void address_close_bound(struct instance *instance)
{
	for (struct bound_socket *bound; (bound = instance->bound_sockets); free(bound)) {
		struct stat now;

		instance->bound_sockets = bound->next;
		if (fstat(bound->fd, &now) == 0 && now.st_dev == bound->identity.st_dev &&
		    now.st_ino == bound->identity.st_ino)
			close(bound->fd);
	}
}

int address_bind(const struct address *address, int type, struct err *err)
{
	struct endpoint endpoint = address->local;

	if (endpoint.len == 0 && !address_to_endpoint(address, &endpoint))
		return err_set(err, -EADDRNOTAVAIL, "cannot look up %s: %s", address->host,
			       address->lookup_failure);
	if (address->is_unix)
		remove_if_abandoned(address->host, &endpoint, type);

	/* For datagrams, reuse would let two agents share a port and split its traffic. */
	int reuse = type == SOCK_STREAM;
	int fd = open_socket(endpoint.any.sa_family, type);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse)) == 0 &&
	    bind(fd, &endpoint.any, endpoint.len) == 0)
		return fd;
	int rc = err_errno(err, "cannot listen on %s", address_show(address).text);
	if (fd >= 0)
		close(fd);
	return rc;
}

struct address_text address_show(const struct address *address)
{
	struct address_text shown;

	if (address->is_unix)
		snprintf(shown.text, sizeof(shown.text), "unix:%s", address->host);
	else
		snprintf(shown.text, sizeof(shown.text),
			 strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host,
			 address->port);
	return shown;
}

struct address_text endpoint_show(const struct sockaddr *endpoint)
{
	struct address address = {0};

	if (endpoint->sa_family == AF_INET) {
		const struct sockaddr_in *ip4 = (const void *)endpoint;

		inet_ntop(AF_INET, &ip4->sin_addr, address.host, sizeof(address.host));
		address.port = ntohs(ip4->sin_port);
	} else if (endpoint->sa_family == AF_INET6) {
		const struct sockaddr_in6 *ip6 = (const void *)endpoint;
		bool is_mapped = IN6_IS_ADDR_V4MAPPED(&ip6->sin6_addr);

		inet_ntop(is_mapped ? AF_INET : AF_INET6,
			  ip6->sin6_addr.s6_addr + (is_mapped ? 12 : 0), address.host,
			  sizeof(address.host));
		address.port = ntohs(ip6->sin6_port);
	} else {
		return (struct address_text){"local"};
	}
	return address_show(&address);
}
