/* Between the parts of the server: server.c runs all connections, sender.c serves one, and
 * flow_control.c decides which may be read. */
#pragma once

#include "inputs/network/server.h"

#define BUFFER_BUDGET (8 * MIB)
#define SMALL_MESSAGE (8 * KIB)
#define NOT_SAMPLED SIZE_MAX

/* sender.c */

extern const struct stream_handler sender_handler;

struct sender *sender_new(struct server *server, struct stream *stream);
void sender_drop(struct sender *sender);

/* Logs and counts the failure, then leaves. */
void sender_fail(struct sender *sender, const char *reason);

/* Goes on with the contents that it was unpacking when room ran out. */
void sender_continue(struct sender *sender);

void sender_tick(struct sender *sender, bool is_keepalive_due);
void sender_committed(struct sender *sender, uint64_t ticket);

/* Reads no more, and has the protocol emit what it holds. */
void sender_finish(struct sender *sender, struct str rest);

/* flow_control.c */

bool server_has_room(struct server *server);

/* Whether what the sender has brought may be made into events now. */
bool server_can_serve(struct server *server, const struct sender *sender);

/* Whether the sender may be read now. It may become server->over_budget. */
bool server_admits(struct server *server, struct sender *sender);

/* Lets another sender exceed the budget if this one has nothing more to be read. */
void server_release_if_idle(struct server *server, struct sender *sender);

/* Records how much memory the sender's unfinished message takes. */
void server_account(struct server *server, struct sender *sender, size_t buffered);

/* Resumes the paused senders that are admitted. */
void server_wake(struct server *server);

/* How much one read may bring, so that the leftovers of many senders stay small. */
size_t server_read_size(const struct server *server);
