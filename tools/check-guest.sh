#!/bin/sh
# Fails if an object that an agent inside another program runs has data that two agents would share,
# or calls what belongs to the whole process: check-guest.sh BUILD OBJECT...
set -eu

build=$1
shift
symbols=$(nm -A -f sysv "$@")
printf '%s\n' "$symbols" | awk -F '|' -v build="$build/" '
function allow(object, names, list, i) {
	for (i = split(names, list, " "); i > 0; i--)
		allowed[object ".o:" list[i]]
}
BEGIN {
	# Only for the command.
	allow("core/base/instance", "command _exit stderr")
	allow("core/base/log", "line_format queue waited_ms pthread_create")
	allow("core/base/descriptors", "setrlimit64")
	allow("agent/run/services", "sigaction uv_signal_start")
	# Facts of the machine, found once.
	allow("core/base/clock", "boot_id")
	allow("core/base/unicode", "loaded once")
	allow("core/base/shared_library", "loading")
	# They pass on the instance.
	allow("core/base/blocking_job", "pthread_create")
	allow("library/guest", "pthread_create")

	owned = "^(_?exit|_Exit|abort|__assert_fail|atexit|raise|kill|fork|system|popen|chdir|umask|" \
		"(__sysv_)?signal|sigaction|uv_signal_start|setrlimit(64)?|setlocale|setenv|putenv|" \
		"unsetenv|tzset|stderr|stdout|perror|puts|(__)?printf(_chk)?|mallopt|cJSON_InitHooks|" \
		"uv_replace_allocator|CRYPTO_set_mem_functions|uv_default_loop|uv_queue_work|" \
		"pthread_create|strtok|s?rand|s?random|localtime|gmtime)$"
}
NF == 7 {
	gsub(/ /, "")
	place = substr($1, length(build) + 1)
	sub(/\.[0-9]+$/, "", place)
	name = substr(place, index(place, ":") + 1)
	# The functions of a loaded library are such facts too.
	if (place in allowed || name ~ /^lib[a-z0-9]+$/)
		next
	if ($4 == "OBJECT" && $7 ~ /^(\.data|\.bss|\*COM\*)/ && $7 !~ /^\.data\.rel\.ro/)
		print place " would be shared by two agents in one process; see core/base/instance.h"
	else if ($7 == "*UND*" && name ~ owned)
		print place " is for the program that owns the process"
	else
		next
	failed = 1
}
END { exit failed }
'
