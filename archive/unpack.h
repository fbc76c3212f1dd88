/* Reads the files of a tar.zst archive one after another, in pieces. */
#pragma once

#include "archive/tar.h"

struct unpacker;

/* Reads from where the descriptor is, which stays the caller's. */
struct unpacker *unpacker_new(int fd);
void unpacker_free(struct unpacker *unpacker);

/* Passes over the rest of the current file, and over folders. -ENODATA at an end in good order. */
int unpacker_next(struct unpacker *unpacker, struct tar_entry *entry, struct err *err);

/* The next piece of the current file, valid until the next call; empty at its end. */
int unpacker_read(struct unpacker *unpacker, struct str *piece, struct err *err);

uint64_t unpacker_bytes_read(const struct unpacker *unpacker); /* of the descriptor */
