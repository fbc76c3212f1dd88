/* What each type of audit record means, in the terms of the Elastic Common Schema. */
#pragma once

#include "core/base/str.h"

/* Whom a record is about, which decides what its ids and its `acct` stand for. */
enum audit_subject {
	AUDIT_PROCESS,	  /* uid acts */
	AUDIT_CREDENTIAL, /* auid acts as the account */
	AUDIT_ACCOUNT,	  /* auid changes the account */
	AUDIT_GROUP,	  /* auid changes the group */
	AUDIT_LOGIN_ID,	  /* old-auid becomes auid */
};

struct audit_type {
	const char *name;
	const char *action;	/* if NULL, the name in small letters */
	const char *categories; /* words for event.category, or NULL */
	const char *types;	/* words for event.type, or NULL */
	enum audit_subject subject;
};

/* Never NULL: an unknown type says nothing, and is about a process. */
const struct audit_type *audit_type_find(struct str name);
