#include "core/net/meter.h"

#include "core/base/macros.h"

#include <stdbool.h>
#include <uv.h>

enum {
	US_PER_SECOND = 1000 * 1000,
	SLICES_PER_SECOND = 20,
	/* A slice may go this early, so that timers that fire late do not lower the rate. A meter
	 * that did not send the last one gets twice that, and so goes first. */
	HEAD_START_US = 10 * 1000,
};

static uint64_t now_us(void)
{
	return uv_hrtime() / 1000;
}

static bool is_paced(const struct meter *meter)
{
	return meter->pacer && meter->pacer->rate;
}

uint64_t meter_wait_ms(const struct meter *meter)
{
	const struct pacer *pacer = meter->pacer;

	if (!is_paced(meter))
		return 0;
	uint64_t soon_us = now_us() + (pacer->last == meter ? HEAD_START_US : 2 * HEAD_START_US);
	return pacer->busy_until_us > soon_us ? (pacer->busy_until_us - soon_us + 999) / 1000 : 0;
}

size_t meter_allowance(const struct meter *meter, size_t wanted)
{
	if (!is_paced(meter))
		return wanted;
	if (meter_wait_ms(meter) > 0)
		return 0;
	return (size_t)MIN(wanted, MAX(meter->pacer->rate / SLICES_PER_SECOND, 1));
}

void meter_count_sent(struct meter *meter, size_t bytes)
{
	struct pacer *pacer = meter->pacer;

	meter->sent += bytes;
	if (!is_paced(meter) || bytes == 0)
		return;
	uint64_t start_us = now_us();
	pacer->busy_until_us =
		MAX(pacer->busy_until_us, start_us) + (uint64_t)bytes * US_PER_SECOND / pacer->rate;
	pacer->last = meter;
}

void meter_count_received(struct meter *meter, size_t bytes)
{
	meter->received += bytes;
}
