/* The settings of the s3 output. */
#pragma once

#include "core/net/s3_settings.h"
#include "spool/spool.h"

enum lock_mode { LOCK_NONE, LOCK_GOVERNANCE, LOCK_COMPLIANCE };

struct s3_output {
	struct s3_config bucket;
	int lock_mode;
	uint64_t retain_ms;
	struct conf_node *class_retention; /* durations by the names of classes */
	bool decrypt;
	const char *signing_key; /* the spool's */
};

extern const struct setting s3_output_settings[];

int s3_output_check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err);
int s3_output_check_spool(void *self, struct conf_node *node, const struct spool_config *spool,
			  struct err *err);

/* For how long the class's objects are locked; 0 if they are not. */
uint64_t s3_output_retain_ms(const struct s3_output *config, const char *class_name);
