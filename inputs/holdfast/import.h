/* Takes a piece that `holdfast import` has made of an archive, as if its sender had connected. */
#pragma once

#include "inputs/holdfast/receipt.h"

/* What the input would make of a sender. */
struct import_rules {
	struct text_list relays;
	bool asks_for_certificates;
	size_t piece_limit;
};

/* As input_type.import. */
int import_piece(struct receiver *receiver, const struct import_rules *rules,
		 const struct input_import *import, struct err *err);
