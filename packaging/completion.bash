# shellcheck shell=bash
# Completion for nearmiss. The build fills in the table from the program's own.

_nearmiss() {
    local -A facts=(
        # @COMMANDS@
    )
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} words='' i
    COMPREPLY=()

    # What follows "--" is the server's command line.
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return 0
        fi
    done

    local value=${facts["$command $previous"]-}
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        words="${facts[all commands]-} help --help --version"
    elif [[ $previous == -* && $value == *'|'* ]]; then
        words=${value//|/ }
    elif [[ $previous == -* && $value ]]; then
        return 0
    elif [[ $word == -* ]]; then
        words="${facts["$command options"]-} --help"
    elif ((COMP_CWORD == 2)) && [[ ${facts["$command operands"]-} == *PROTOCOL* ]]; then
        words="${facts[all protocols]-} auto"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# Where nothing above matches, the shell offers files.
complete -o default -F _nearmiss nearmiss
