/* The settings of the network that plugins share. */
#pragma once

#include "agent/convert/fluent_bit/plugins.h"

/* An input's Listen and Port, as host:port, and its TLS. */
void connection_listen(struct converter *converter, struct plugin *input, const char *port);

/* An output's Host and Port, as `hosts`, and its TLS. */
void connection_dial(struct converter *converter, struct plugin *output, const char *port);

/* Of an HTTP output: credentials, headers and compression. */
extern const struct mapping connection_http_settings[];

/* host:port, with brackets around an IPv6 address. */
const char *connection_address(struct arena *arena, const char *host, const char *port);
