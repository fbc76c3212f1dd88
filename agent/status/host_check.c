#include "agent/status/host_check.h"

#include <netinet/in.h>
#include <strings.h>
#include <sys/utsname.h>

bool host_is_trusted(const char *header, const struct listener_config *listener,
		     struct text_list allowed)
{
	struct address named;
	struct endpoint literal;
	struct utsname machine;
	struct err ignored;

	/* A browser always sends the header, checks a certificate's name, and has no Unix sockets.
	 */
	if (!header || listener->tls.enabled || listener->address.is_unix)
		return true;
	/* The port says nothing, and a tunnel changes it. */
	if (address_from_text(&named, header, 80, &ignored) != 0 || named.is_unix)
		return false;
	for (size_t i = 0; i < allowed.count; i++)
		if (strcasecmp(named.host, allowed.items[i]) == 0)
			return true;
	return address_to_endpoint(&named, &literal) || strcasecmp(named.host, "localhost") == 0 ||
	       strcasecmp(named.host, listener->address.host) == 0 ||
	       (uname(&machine) == 0 && strcasecmp(named.host, machine.nodename) == 0);
}

bool listener_is_on_loopback(const struct listener_config *listener)
{
	struct endpoint endpoint;

	if (!address_to_endpoint(&listener->address, &endpoint))
		endpoint = listener->address.local;

	const struct sockaddr_in *v4 = (const void *)&endpoint.storage;
	const struct sockaddr_in6 *v6 = (const void *)&endpoint.storage;
	return endpoint.any.sa_family == AF_INET6
		       ? IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr)
		       : ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
