/* A folder with a fleet's authority and what it has issued, for `keygen`. Each of ca, centre-HOST
 * and device-NAME is a .pem and a .key. */
#pragma once

#include "core/config/setting.h"

/* With neither hosts nor devices, it asks for a new authority. */
struct certificate_request {
	const char *folder;
	struct text_list centre_hosts; /* all in one certificate */
	struct text_list devices;
	uint64_t valid_ms; /* 0 is for ever */
};

int authority_check_names(const struct certificate_request *request, struct err *err);

/* Prints what it writes. If any of the files exists, it writes none. */
int authority_issue(const struct certificate_request *request, struct arena *arena,
		    struct err *err);
