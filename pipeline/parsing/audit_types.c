/* An action is the verb that `ausearch --format text` has for the type or, where the two differ,
 * the one that searches written for Filebeat expect. */
#include "pipeline/parsing/audit_types.h"

#include "core/base/macros.h"

static const struct audit_type types[] = {
	/* System calls, whose other records (PATH, CWD, EXECVE, PROCTITLE) add detail */
	{"SYSCALL", NULL, "process", "info", AUDIT_PROCESS},
	{"SECCOMP", "violated-seccomp-policy", NULL, NULL, AUDIT_PROCESS},
	{"ANOM_ABEND", "crashed-program", "process", "end", AUDIT_PROCESS},
	{"ANOM_EXEC", "attempted-execution-of-forbidden-program", "process", "start",
	 AUDIT_PROCESS},
	{"ANOM_LINK", "used-suspicious-link", NULL, NULL, AUDIT_PROCESS},
	{"ANOM_PROMISCUOUS", "changed-promiscuous-mode-on-device", NULL, NULL, AUDIT_PROCESS},
	{"KERN_MODULE", "loaded-kernel-module", "driver", "start", AUDIT_PROCESS},

	/* A login, in the order of its steps */
	{"CRYPTO_KEY_USER", "negotiated-crypto-key", "process", "info", AUDIT_PROCESS},
	{"CRYPTO_SESSION", "started-crypto-session", "process", "info", AUDIT_PROCESS},
	{"USER_AUTH", "authenticated", "authentication", "info", AUDIT_CREDENTIAL},
	{"USER_ACCT", "was-authorized", "authentication", "info", AUDIT_CREDENTIAL},
	{"CRED_ACQ", "acquired-credentials", "authentication", "info", AUDIT_CREDENTIAL},
	{"LOGIN", "changed-login-id-to", "authentication", "start", AUDIT_LOGIN_ID},
	{"USER_ROLE_CHANGE", "changed-role-to", NULL, NULL, AUDIT_PROCESS},
	{"USER_START", "started-session", "session", "start", AUDIT_CREDENTIAL},
	{"USER_LOGIN", "logged-in", "authentication", "start", AUDIT_CREDENTIAL},
	{"CRED_REFR", "refreshed-credentials", "authentication", "info", AUDIT_CREDENTIAL},
	{"GRP_AUTH", "authenticated-to-group", "authentication", "info", AUDIT_CREDENTIAL},
	{"CHUSER_ID", "changed-user-id", "process", "change", AUDIT_PROCESS},
	{"CHGRP_ID", "changed-group", "process", "change", AUDIT_PROCESS},
	{"USER_CMD", "ran-command", "process", "start", AUDIT_PROCESS},
	{"TTY", "typed", NULL, NULL, AUDIT_PROCESS},
	{"USER_TTY", "typed", NULL, NULL, AUDIT_PROCESS},
	{"USER_LOGOUT", "logged-out", "authentication", "end", AUDIT_CREDENTIAL},
	{"USER_END", "ended-session", "session", "end", AUDIT_CREDENTIAL},
	{"CRED_DISP", "disposed-credentials", "authentication", "info", AUDIT_CREDENTIAL},

	/* Logins that are refused */
	{"USER_ERR", "error", "authentication", "info", AUDIT_CREDENTIAL},
	{"ANOM_LOGIN_FAILURES", "failed-log-in-too-many-times-to", "authentication", "info",
	 AUDIT_PROCESS},
	{"ANOM_LOGIN_LOCATION", "attempted-log-in-from-unusual-place-to", "authentication", "info",
	 AUDIT_PROCESS},
	{"ANOM_LOGIN_SESSIONS", "opened-too-many-sessions-to", "authentication", "info",
	 AUDIT_PROCESS},
	{"ANOM_LOGIN_TIME", "attempted-log-in-during-unusual-hour-to", "authentication", "info",
	 AUDIT_PROCESS},

	/* Accounts and groups */
	{"ADD_USER", "added-user-account", "iam", "user creation", AUDIT_ACCOUNT},
	{"USER_MGMT", "modified-user-account", "iam", "user change", AUDIT_ACCOUNT},
	{"USER_CHAUTHTOK", "changed-password", "iam", "user change", AUDIT_ACCOUNT},
	{"DEL_USER", "deleted-user-account", "iam", "user deletion", AUDIT_ACCOUNT},
	{"ACCT_LOCK", "locked-account", "iam", "user info", AUDIT_PROCESS},
	{"ACCT_UNLOCK", "unlocked-account", "iam", "user info", AUDIT_PROCESS},
	{"ROLE_ASSIGN", "assigned-user-role-to", "iam", "user change", AUDIT_PROCESS},
	{"ROLE_REMOVE", "removed-user-role-from", "iam", "user change", AUDIT_PROCESS},
	{"ADD_GROUP", "added-group-account-to", "iam", "group creation", AUDIT_GROUP},
	{"GRP_MGMT", "modified-group-account", "iam", "group change", AUDIT_GROUP},
	{"GRP_CHAUTHTOK", "changed-group-password", "iam", "group change", AUDIT_GROUP},
	{"DEL_GROUP", "deleted-group-account-from", "iam", "group deletion", AUDIT_GROUP},

	/* The system */
	{"SYSTEM_BOOT", "booted-system", "host", "info", AUDIT_PROCESS},
	{"SYSTEM_RUNLEVEL", "changed-to-runlevel", "host", "change", AUDIT_PROCESS},
	{"SYSTEM_SHUTDOWN", "shutdown-system", "host", "info", AUDIT_PROCESS},
	{"SERVICE_START", "started-service", "process", "start", AUDIT_PROCESS},
	{"SERVICE_STOP", "stopped-service", "process", "stop", AUDIT_PROCESS},
	{"SOFTWARE_UPDATE", "package-updated", "package", "info", AUDIT_PROCESS},
	{"USYS_CONFIG", "changed-configuration", "configuration", "change", AUDIT_PROCESS},
	{"NETFILTER_CFG", "loaded-firewall-rule-to", "configuration", "change", AUDIT_PROCESS},
	{"VIRT_CONTROL", "issued-vm-control", "host", "info", AUDIT_PROCESS},
	{"VIRT_RESOURCE", "assigned-vm-resource", "host", "info", AUDIT_PROCESS},
	{"VIRT_MACHINE_ID", "assigned-vm-id", "host", "creation", AUDIT_PROCESS},

	/* SELinux */
	{"USER_AVC", "access-permission", NULL, NULL, AUDIT_PROCESS},
	{"SELINUX_ERR", "caused-mac-policy-error", NULL, NULL, AUDIT_PROCESS},
	{"MAC_STATUS", "changed-selinux-enforcement", "configuration", "change", AUDIT_PROCESS},
	{"MAC_CONFIG_CHANGE", "changed-selinux-boolean", "configuration", "change", AUDIT_PROCESS},
	{"MAC_POLICY_LOAD", "loaded-selinux-policy", "configuration", "access", AUDIT_PROCESS},
	{"USER_MAC_CONFIG_CHANGE", "changed-mac-configuration", "configuration", "change",
	 AUDIT_PROCESS},
	{"USER_MAC_POLICY_LOAD", "loaded-mac-policy", "configuration", "access", AUDIT_PROCESS},

	/* Auditing itself */
	{"KERNEL", "initialized-audit-subsystem", "process", "info", AUDIT_PROCESS},
	{"CONFIG_CHANGE", "changed-audit-configuration", "process configuration", "change",
	 AUDIT_PROCESS},
	{"FEATURE_CHANGE", "changed-audit-feature", "configuration", "change", AUDIT_PROCESS},
	{"DAEMON_START", "started-audit", "process", "start", AUDIT_PROCESS},
	{"DAEMON_CONFIG", "changed-auditd-configuration", "process configuration", "change",
	 AUDIT_PROCESS},
	{"DAEMON_ROTATE", "rotated-audit-logs", "process", "change", AUDIT_PROCESS},
	{"DAEMON_RESUME", "resumed-audit-logging", "process", "change", AUDIT_PROCESS},
	{"DAEMON_ERR", "audit-error", "process", "info", AUDIT_PROCESS},
	{"DAEMON_ABORT", "aborted-auditd-startup", "process", "stop", AUDIT_PROCESS},
	{"DAEMON_END", "shutdown-audit", "process", "stop", AUDIT_PROCESS},
	{"USER", "sent-message", NULL, NULL, AUDIT_PROCESS},
};

const struct audit_type *audit_type_find(struct str name)
{
	static const struct audit_type unknown = {.subject = AUDIT_PROCESS};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (str_equal(name, str_from(types[i].name)))
			return &types[i];
	return &unknown;
}
