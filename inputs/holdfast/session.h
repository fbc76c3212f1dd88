/* Between the parts of the `holdfast` input: holdfast.c reads the frames, greeting.c learns who
 * sends, reports.c takes what a sender says of itself, and pieces.c its events. */
#pragma once

#include "core/wire/relay_piece.h"
#include "inputs/holdfast/device_watch.h"
#include "inputs/holdfast/receipt.h"
#include "inputs/network/server.h"

#define PIECE_MARGIN (64 * KIB) /* for what goes with an event of the largest size */

enum { LIVES_PER_EXPECTATION = 3 };

struct holdfast {
	struct server server;
	struct text_list relays;
	uint64_t expect_every_ms;
	uint64_t max_devices;

	struct receiver receiver;
	struct device_watch watch;
	ZSTD_DCtx *inflater;
	struct frames frames; /* of the latest piece */
	struct batch events;  /* of the piece that the server is unpacking */
	struct receipt receipt;
	uint32_t sessions; /* ever */
	size_t long_histories;
	uint64_t refused_pieces;
	struct log_fault twins;
	struct log_fault gaps;
};

struct class_name {
	char text[LONGEST_CLASS_NAME + 1];
};

/* One connection. */
struct session {
	struct holdfast *input; /* NULL until the hello */
	uint32_t number;
	uint64_t welcomed_at; /* by the table's clock */
	bool has_magic;
	struct buf name;
	struct buf output;
	uint8_t run[RELAY_ID_SIZE];
	struct tls_fingerprint certificate; /* empty if the name is not proven */
	bool is_relay;
	bool has_reported; /* and so is more than `check --connect` */
	bool is_pinged;
	struct relay_history history;
	ARRAY(struct class_name) full_classes;
};

static inline struct holdfast *input_of(const struct sender *sender)
{
	return CONTAINER_OF(sender->server, struct holdfast, server);
}

static inline size_t piece_limit(const struct server *server)
{
	return (size_t)MIN(server->max_message_size, server->intake->max_event_size + PIECE_MARGIN);
}

/* greeting.c */

int session_receive_hello(struct sender *sender, struct str body, struct err *err);
int session_receive_pong(struct sender *sender, struct err *err);

/* How often a sender is asked for a sign of life. */
uint64_t session_life_every_ms(const struct holdfast *input);

/* Finds or adds the sender's device, which is heard now. */
int session_see_sender(struct sender *sender, struct device **device, struct err *err);

/* reports.c */

int session_receive_life(struct sender *sender, struct str body, struct err *err);
int session_receive_gap(struct sender *sender, struct str body, struct err *err);
int session_receive_fetched(struct sender *sender, struct str body, struct err *err);

/* After a command, which may have added one. */
void sessions_ask_for_fetches(struct holdfast *input);

/* pieces.c */

int session_receive_piece(struct sender *sender, struct str body, struct err *err);

/* As server_protocol.receive_packed, for the piece that was last admitted. */
int session_take_events(struct sender *sender, struct str *contents, struct err *err);
