#compdef loopwatch
# Options are read from --help, so they are always those of the installed version.

local program=$words[1] command line
local -a specs match mbegin mend
local -A values=(
	pid _pids
	comm '_process_names -a'
	shed '(libevent off)'
	format '(text json folded pprof svg)'
	by '(culprit cause resource process)'
	output _files
	config _files
	app-root _directories
	debug-dir _directories
)

if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
	_values command top run report daemon doctor
	return
fi
if [[ $words[2] != -* ]]; then
	command=$words[2]
	shift words
	(( CURRENT-- ))
fi
if [[ $command == run ]] && compset -N '[-][-]'; then
	_normal
	return
fi

for line in ${(f)"$(_call_program options $program $command --help)"}; do
	[[ $line =~ '^ +((-[a-zA-Z]), )?--([a-z-]+)( [^ ]+)? +(.*)' ]] || continue
	local rest="[${match[5]//[\[\]:]/}]${match[4]:+:value:${values[$match[3]]- }}"
	specs+=("*--$match[3]$rest" ${match[2]:+"*$match[2]$rest"})
done
[[ $command == (top|report) ]] && specs+=('*:recording:_files')
_arguments -S $specs
