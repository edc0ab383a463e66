# shellcheck shell=bash
# Options are read from --help, so they are always those of the installed version.

_loopwatch_words() {
	local command=$1 previous=$2 current=$3

	case $previous in
	-p | --pid) printf '%s\n' /proc/[0-9]* | cut -d / -f 3 ;;
	--comm) cat /proc/[0-9]*/comm ;;
	--unit) systemctl list-units --type=service --plain --no-legend | cut -d ' ' -f 1 ;;
	--shed) echo libevent off ;;
	-f | --format) echo text json folded pprof svg ;;
	--by) echo culprit cause resource process ;;
	*)
		if [[ $current == -* ]]; then
			"${COMP_WORDS[0]}" ${command:+"$command"} --help |
				sed -n 's/^ *\(-[a-zA-Z], \)\{0,1\}\(--[a-z-]*\).*/\2/p'
			echo --help
		elif ((COMP_CWORD == 1)); then
			echo top run report daemon doctor
		fi
		;;
	esac 2>/dev/null
}

_loopwatch() {
	local command='' word i

	[[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} != -* ]] && command=${COMP_WORDS[1]}
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ $command == run && ${COMP_WORDS[i]} == -- ]]; then
			declare -F _command_offset >/dev/null && _command_offset $((i + 1))
			return
		fi
	done
	# Not compgen -W, which would expand whatever a process has named itself.
	COMPREPLY=()
	while read -r word; do
		[[ $word == "$2"* ]] && COMPREPLY+=("$(printf %q "$word")")
	done < <(_loopwatch_words "$command" "$3" "$2" | tr ' ' '\n')
}

complete -o default -F _loopwatch loopwatch
