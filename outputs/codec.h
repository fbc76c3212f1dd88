/* How an event becomes one record of an output that leaves this to the user: JSON or a format. */
#pragma once

#include "outputs/output.h"
#include "outputs/record_shape.h"

struct codec {
	bool is_pretty;
	bool includes_metadata;
	struct format prefix;
	struct format format;
	struct record_shape shape;
};

/* For SETTING_GROUP("", ...). */
extern const struct setting codec_settings[];

/* Adds one of the shipment's events, without a newline. An event that lacks a field of the format
 * adds nothing, is judged as rejected, and gives false. */
bool codec_add(const struct codec *codec, struct json_encoder *encoder, struct buf *out,
	       struct shipment *shipment, size_t index);

/* Adds each event and a newline. */
void codec_add_lines(const struct codec *codec, struct buf *out, struct shipment *shipment);
