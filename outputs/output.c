#include "outputs/output.h"

#include "core/base/secret.h"

static struct outcome make_outcome(struct shipment *shipment, enum verdict verdict,
				   struct str reason)
{
	struct outcome outcome = {.verdict = verdict};
	struct buf masked = {0};

	if (verdict == VERDICT_DELIVERED)
		return outcome;
	secret_add_masked(&masked, reason);
	outcome.reason = arena_take(&shipment->arena, &masked).ptr;
	return outcome;
}

void shipment_judge(struct shipment *shipment, size_t index, enum verdict verdict,
		    struct str reason)
{
	if (!shipment->outcomes)
		shipment->outcomes =
			arena_array(&shipment->arena, shipment->count, sizeof(struct outcome));
	shipment->outcomes[index] = make_outcome(shipment, verdict, reason);
	shipment->outcomes[index].is_individual = true;
}

void shipment_finish(struct shipment *shipment, enum verdict verdict, const char *reason)
{
	shipment->outcome = make_outcome(shipment, verdict, str_from(reason ? reason : ""));
	for (size_t i = 0; shipment->outcomes && i < shipment->count; i++)
		if (!shipment->outcomes[i].is_individual)
			shipment->outcomes[i] = shipment->outcome;
	shipment->finished(shipment);
}
