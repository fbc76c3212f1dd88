# Bash completion for holdfast. `make man` writes the marked part.

_holdfast_words() {
	case $1 in
# BEGIN words
	commands) echo ship run check try emit status pause resume flush devices fetch cat verify repair replay purge cursor export import hold retention audit keygen setup convert import-registry help ;;
	topics) echo add_docker_metadata add_fields add_host_metadata add_kubernetes_metadata add_locale add_tags append audit beats cat check classes config console container containers convert copy_fields cursor decode_auditd decode_csv_fields decode_json_fields devices dissect drop_event drop_fields elasticsearch emit export extract_array fetch file filestream fingerprint flush forward grok heartbeat help hold holdfast http import import-registry include_fields include_message inputs journald kafka keygen kv logstash loki lowercase lua move_fields multiline ndjson otlp outputs pause processors program purge rate_limit record redact redis relp rename repair replace replay resume retention rewrite_tag routes run s3 setup ship status stdin syslog tcp timestamp truncate_fields try udp uplinks uppercase urldecode verify ;;
	ship) echo --to --follow --from-start --spool --max-size --timeout ;;
	run) echo --config --once --drain --timeout ;;
	check) echo --config --connect --print ;;
	try) echo --config --input --tag --json ;;
	emit) echo --spool --config --socket --tag --class --json --timeout ;;
	status) echo --spool --config --json --watch ;;
	pause) echo --spool --config --class --until ;;
	resume) echo --spool --config --class ;;
	flush) echo --spool --config --class --timeout ;;
	devices) echo --spool --config --silent --json --forget ;;
	fetch) echo --spool --config --list --json --cancel --since --until --arrival-time --class --from-seq --to-seq --tag --grep --where ;;
	cat) echo --spool --config --since --until --arrival-time --class --from-seq --to-seq --tag --grep --where --archive --pending --dead --follow --raw --count --count-by --json ;;
	verify) echo --spool --config --public-key --head --strict --min-retention --class ;;
	repair) echo --spool --config --public-key --head --give-up-key ;;
	replay) echo --spool --config --output --dead --cancel --since --until --arrival-time --class --from-seq --to-seq --tag --grep --where ;;
	purge) echo --spool --config --dead --output --class ;;
	cursor) echo --spool --config --class --json ;;
	export) echo --spool --config --out --pending --signing-key --public-key --head --decrypt --since --until --arrival-time --class --from-seq --to-seq --tag --grep --where ;;
	import) echo --config --public-key --input --device --relay --class --since --until --timeout ;;
	hold) echo --spool --config --since --until --class --tag --reason --json ;;
	retention) echo --spool --config --class --confirm --confirm-clock ;;
	audit) echo --spool --config --since --until --all --json ;;
	keygen) echo --sign --encrypt --authority --centre --device --valid-for ;;
	setup) echo --config ;;
	convert) echo --from --partial ;;
	import-registry) echo --config --dry-run --fingerprint-length --fingerprint-offset ;;
	help) echo --json ;;
# END words
	esac
}

_holdfast() {
	local typed=${COMP_WORDS[COMP_CWORD]} topic

	if ((COMP_CWORD == 1)); then
		topic=commands
	elif [[ $typed == -* ]]; then
		topic=${COMP_WORDS[1]}
	elif [[ ${COMP_WORDS[1]} == help ]]; then
		topic=topics
	else
		return
	fi
	mapfile -t COMPREPLY < <(compgen -W "$(_holdfast_words "$topic")" -- "$typed")
}

complete -o default -F _holdfast holdfast
