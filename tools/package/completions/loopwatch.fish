# Options are read from --help, so they are always those of the installed version.

function __loopwatch_options
    set -l words (commandline -opc)
    $words[1] (string match -r '^[a-z]+$' -- $words[2]) --help 2>/dev/null |
        string replace -rf '^ +(?:-\w, )?(--[a-z-]+)(?: \S+)? +(.*)' '$1\t$2'
end

complete -c loopwatch -n 'test (count (commandline -opc)) = 1' -f -a 'top run report daemon doctor'
complete -c loopwatch -n 'string match -q -- "-*" (commandline -ct)' -f -a '(__loopwatch_options)'
complete -c loopwatch -n '__fish_prev_arg_in -p --pid' -f -a '(__fish_complete_pids)'
complete -c loopwatch -n '__fish_prev_arg_in --comm' -f -a '(__fish_complete_proc)'
complete -c loopwatch -n '__fish_prev_arg_in --shed' -f -a 'libevent off'
complete -c loopwatch -n '__fish_prev_arg_in -f --format' -f -a 'text json folded pprof svg'
complete -c loopwatch -n '__fish_prev_arg_in --by' -f -a 'culprit cause resource process'
