#!/bin/sh
# Fails if the named objects use each other's symbols in a circle, and lists those that do.
set -eu

symbols=$(nm -A -P -g "$@")
printf '%s\n' "$symbols" | awk '
$3 == "U" { users[$2] = users[$2] " " $1; next }
{ owner[$2] = $1 }
END {
	for (symbol in owner)
		for (i = split(users[symbol], user); i > 0; i--)
			print user[i], owner[symbol]
}' | tsort >/dev/null
