#include "outputs/stream/syslog_message.h"

const struct setting syslog_style_settings[] = {
	SETTING("facility", as_choice, struct syslog_style, defaults.facility, "user",
		"The facility of an event without log.syslog.facility.code.",
		.choices = syslog_facilities),
	SETTING("severity", as_choice, struct syslog_style, defaults.severity, "info",
		"The severity of an event with neither log.syslog.severity.code nor a known "
		"log.level.",
		.choices = syslog_severities),
	SETTING("body", as_choice, struct syslog_style, body, "message",
		"What follows the header: the event's message, or the whole event as JSON. An "
		"event without a message is always sent as JSON.",
		.choices = CHOICES("message", "json")),
	SETTINGS_END,
};

struct str syslog_encode_event(struct syslog_encoder *encoder, const struct event *event)
{
	struct buf *out = &encoder->message;

	out->len = 0;
	syslog_add_header(out, event, &encoder->style->defaults);
	if (encoder->style->body == SYSLOG_BODY_MESSAGE && event->message.ptr)
		buf_add_str(out, event->message);
	else
		json_add_event(&encoder->json, out, event);
	return buf_str(out);
}

void syslog_encoder_free(struct syslog_encoder *encoder)
{
	json_encoder_free(&encoder->json);
	buf_free(&encoder->message);
}
