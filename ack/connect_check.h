/* Tries an output without a spool: one shipment of no events to each of its hosts. */
#pragma once

#include "ack/consumer.h"

enum connect_check_kind {
	CHECK_CONNECT, /* `check --connect` */
	CHECK_SETUP,   /* `setup`; only for a type that has it */
};

/* `host` is NULL for a type without hosts, and may hold credentials. `failure` is NULL if none. */
typedef void (*connect_check_fn)(void *context, const char *host, const char *failure);

/* Runs a loop of its own until every host has been heard of. Returns how many failed. */
size_t connect_check_run(const struct destination *destination, enum connect_check_kind kind,
			 connect_check_fn heard, void *context);
