#include "core/query/ip_ranges.h"

#include "core/config/setting.h"
#include "core/config/suggest.h"

#include <arpa/inet.h>

enum { ADDRESS_BITS = 128, IPV4_BITS = 32, MAX_RANGES = 16 };

struct range {
	struct ip_address base;
	struct ip_address mask;
};

struct network {
	struct range ranges[MAX_RANGES];
	size_t count;
	bool is_inverted;
};

#define LOOPBACK "127.0.0.0/8 ::1"
#define UNSPECIFIED "0.0.0.0 ::"
#define BROADCAST "255.255.255.255"
#define LINK_LOCAL "169.254.0.0/16 fe80::/10"
#define MULTICAST "224.0.0.0/4 ff00::/8"
#define PRIVATE "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7"

/* The flags of an IPv6 multicast address lie before its scope, so those take a mask. */
#define INTERFACE_MULTICAST "ff01::/ff0f::"
#define LINK_MULTICAST "224.0.0.0/24 ff02::/ff0f::"

static const struct {
	const char *name;
	const char *ranges;
	bool is_inverted;
} named[] = {
	{"loopback", LOOPBACK, false},
	{"unspecified", UNSPECIFIED, false},
	{"private", PRIVATE, false},
	{"multicast", MULTICAST, false},
	{"link_local_unicast", LINK_LOCAL, false},
	{"link_local_multicast", LINK_MULTICAST, false},
	{"interface_local_multicast", INTERFACE_MULTICAST, false},
	{"unicast", LOOPBACK " " UNSPECIFIED " " BROADCAST " " LINK_LOCAL " " MULTICAST, true},
	{"public",
	 LOOPBACK " " UNSPECIFIED " " BROADCAST " " LINK_LOCAL " " PRIVATE " " LINK_MULTICAST
		  " " INTERFACE_MULTICAST,
	 true},
};

bool ip_address_parse(struct ip_address *address, struct str text)
{
	char terminated[INET6_ADDRSTRLEN] = {0};

	if (text.len == 0 || text.len >= sizeof(terminated) || memchr(text.ptr, '\0', text.len))
		return false;
	memcpy(terminated, text.ptr, text.len);
	*address = (struct ip_address){{[10] = 0xff, 0xff}};
	return inet_pton(AF_INET, terminated, &address->bytes[12]) == 1 ||
	       inet_pton(AF_INET6, terminated, address->bytes) == 1;
}

static bool parse_range(struct range *range, struct str text)
{
	struct str base;
	bool has_mask = str_cut(&text, '/', &base);
	uint64_t most = str_find(base, STR(":")) ? ADDRESS_BITS : IPV4_BITS;
	uint64_t bits = most;

	if (!ip_address_parse(&range->base, base))
		return false;
	if (has_mask && !str_to_u64(text, &bits))
		return ip_address_parse(&range->mask, text);
	if (bits > most)
		return false;
	range->mask = (struct ip_address){0};
	for (size_t i = 0; i < ADDRESS_BITS - most + bits; i++)
		range->mask.bytes[i / 8] |= (uint8_t)(0x80 >> i % 8);
	return true;
}

static int parse_network(struct network *network, const struct conf_node *node, struct err *err)
{
	struct suggestion suggestion = {.typed = node->text};

	if (node->kind != CONF_SCALAR)
		return conf_error(node, err, "expected a range such as 10.0.0.0/8, or a name");
	if (strpbrk(node->text, ".:")) {
		network->count = 1;
		return parse_range(network->ranges, str_from(node->text))
			       ? 0
			       : conf_error(node, err,
					    "\"%.100s\" is not a range such as 10.0.0.0/8",
					    node->text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		suggest_consider(&suggestion, named[i].name);
		if (strcmp(node->text, named[i].name) != 0)
			continue;
		network->is_inverted = named[i].is_inverted;
		for (struct str rest = str_from(named[i].ranges), word; rest.len;) {
			str_cut(&rest, ' ', &word);
			network->count += parse_range(&network->ranges[network->count], word);
		}
		return 0;
	}
	return suggest_error(&suggestion, node, "network", err);
}

int network_list_build(struct network_list *list, struct conf_node *node, struct err *err)
{
	setting_make_list(node);
	*list = (struct network_list){arena_array(node->arena, node->count, sizeof(struct network)),
				      0};
	CONF_EACH (item, node) {
		int rc = parse_network(&list->items[list->count++], item, err);

		if (rc != 0)
			return rc;
	}
	return 0;
}

static bool range_contains(const struct range *range, const struct ip_address *address)
{
	for (size_t i = 0; i < sizeof(address->bytes); i++)
		if ((address->bytes[i] ^ range->base.bytes[i]) & range->mask.bytes[i])
			return false;
	return true;
}

bool network_list_contains(const struct network_list *list, const struct ip_address *address)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct network *network = &list->items[i];
		bool is_inside = false;

		for (size_t j = 0; j < network->count && !is_inside; j++)
			is_inside = range_contains(&network->ranges[j], address);
		if (is_inside != network->is_inverted)
			return true;
	}
	return false;
}
