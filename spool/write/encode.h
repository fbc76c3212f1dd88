/* Turning a commit into blocks: joining, chaining and signing. No I/O. */
#pragma once

#include "spool/write/commit.h"

/* Replaces writer->final with the final blocks of a class other than `default`. */
void encode_appended(struct commit *commit, struct class_commit *part);

/* After those: replaces writer->final and writer->provisional with the LMDB transaction's. */
void encode_transaction(struct commit *commit);
