/* An event as an RFC 5424 message, for the syslog and relp outputs. */
#pragma once

#include "core/config/setting.h"
#include "core/event/json.h"
#include "core/wire/syslog.h"

enum syslog_body { SYSLOG_BODY_MESSAGE, SYSLOG_BODY_JSON };

struct syslog_style {
	struct syslog_defaults defaults;
	int body; /* enum syslog_body */
};

/* For SETTING_GROUP("", ...). */
extern const struct setting syslog_style_settings[];

/* For the events of one shipment. Set `style` and zero the rest. */
struct syslog_encoder {
	const struct syslog_style *style;
	struct json_encoder json;
	struct buf message;
};

/* Valid until the next call. */
struct str syslog_encode_event(struct syslog_encoder *encoder, const struct event *event);
void syslog_encoder_free(struct syslog_encoder *encoder);
