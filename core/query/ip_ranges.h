/* IP addresses and ranges of them. IPv4 is held as IPv6 maps it, ::ffff:a.b.c.d. */
#pragma once

#include "core/config/node.h"

struct ip_address {
	uint8_t bytes[16];
};

struct network_list {
	struct network *items;
	size_t count;
};

bool ip_address_parse(struct ip_address *address, struct str text);

/* From one or a list of: an address, a CIDR range, or a name such as `private`. */
int network_list_build(struct network_list *list, struct conf_node *node, struct err *err);

bool network_list_contains(const struct network_list *list, const struct ip_address *address);
