#!/bin/sh
# Holds the includes of the named files against docs/architecture.md. Run it from the top folder.
set -eu

awk '
function allow(folder, others) {
	may[folder] = " " folder " " others " "
}
function folder_of(path, parts) {
	sub(/^\.\//, "", path)
	split(path, parts, "/")
	if (parts[1] == "outputs" && parts[2] == "s3")
		return "outputs/s3"
	return parts[1] == "core" ? "core/" parts[2] : parts[1]
}
# Of the folders within spool/; 0 for any other file.
function depth_in_spool(path, parts) {
	return split(path, parts, "/") > 2 && parts[1] == "spool" ? \
		index(" format disk read write upkeep consumers ", " " parts[2] " ") : 0
}
function refuse(reason) {
	printf "%s:%d: %s\n", FILENAME, FNR, reason
	failed = 1
}
BEGIN {
	core = "core/base core/config core/event core/net core/wire core/query"
	allow("core/base", "")
	allow("core/config", "core/base")
	allow("core/event", "core/base core/config")
	allow("core/net", "core/base core/config")
	allow("core/wire", "core/base core/config core/event")
	allow("core/query", "core/base core/config core/event")
	allow("spool", core)
	allow("archive", core " spool")
	allow("pipeline", core)
	allow("inputs", core " pipeline")
	allow("outputs", core)
	allow("outputs/s3", core " spool archive outputs")
	allow("ack", core " spool archive pipeline inputs outputs")
	allow("agent", may["ack"])
	allow("library", may["agent"])
	allow("tools", may["library"])
}
/^[ \t]*#[ \t]*include/ {
	own = folder_of(FILENAME)
	if (own == "test" || own == "examples")
		next
	split($0, pieces, /["<>]/)
	other = folder_of(pieces[2])
	if (!(own in may))
		refuse(own "/ is in no layer")
	else if (pieces[2] == "lmdb.h" && FILENAME !~ /^spool\/disk\//)
		refuse("only spool/disk/ may include lmdb.h")
	else if (pieces[2] == "cJSON.h" && FILENAME != "core/base/cjson.h")
		refuse("include core/base/cjson.h in its place")
	else if (depth_in_spool(FILENAME) && depth_in_spool(pieces[2]) > depth_in_spool(FILENAME))
		refuse(pieces[2] " is in a later folder of spool/")
	else if (depth_in_spool(pieces[2]) && own != "spool" && own != "archive")
		refuse(pieces[2] " is private to spool/")
	else if (pieces[2] ~ /\.\./)
		refuse("name the header from the top folder")
	else if ((other in may || /"/) && !index(may[own], " " other " "))
		refuse(own "/ may not include " pieces[2])
}
END { exit failed }
' "$@"
