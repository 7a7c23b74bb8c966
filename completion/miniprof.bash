# shellcheck shell=bash
# Bash completion for miniprofctl and miniprofd. Commands and options come from --help, and event
# names from the running daemon, so a new one needs no change here.

# The functions share words, cword, cur and prev, which bash-completion's _init_completion sets.

# Not compgen -W, which would expand the candidates as shell words.
_miniprof_offer() { # [KEPT], with a candidate on each line of standard input
    local candidate
    # Readline replaces only what follows the last word break, such as the colon of a tracepoint.
    local settled=${cur%"${cur##*["${COMP_WORDBREAKS//[^:=]/} "]}"}
    while IFS= read -r candidate; do
        candidate=${1-}$candidate
        [[ $candidate != "$cur"* ]] || COMPREPLY+=("${candidate#"$settled"}")
    done
}

_miniprof_commands() { # HELP
    sed -nE 's/^([a-z][a-z-]*)( [^:]*)?: .*/\1/p' <<<"$1"
}

# Prints each spelling of each option, with the name of its value if it takes one.
_miniprof_options() { # HELP
    sed -nE -e 's/^  (-.), (--[a-z0-9-]+)( [^ ]+)?.*/\1\3\n\2\3/p' \
        -e 's/^ {6}(--[a-z0-9-]+)( [^ ]+)?.*/\1\2/p' <<<"$1"
}

_miniprof_value_of() { # OPTION HELP
    _miniprof_options "$2" | awk -v option="$1" '$1 == option { print $2; exit }'
}

_miniprof_events() { # MINIPROFCTL [OPTION...]
    timeout 2 "$@" list 2>/dev/null | awk '!NF { exit } NR > 1 { print $NF }'
}

# Completes an option or its value, and fails if the word is neither.
_miniprof_complete_option() { # HELP MINIPROFCTL [OPTION...]
    case $(_miniprof_value_of "$prev" "$1") in
    '')
        [[ $cur == -* ]] || return 1
        _miniprof_offer < <(_miniprof_options "$1" | grep -o '^--[^ ]*')
        ;;
    EVENTS) _miniprof_offer "${cur%"${cur##*[,\{]}"}" < <(_miniprof_events "${@:2}") ;;
    FILE | PATH) _filedir ;;
    DIR) _filedir -d ;;
    PID) _pids ;;
    esac
    return 0
}

_miniprofd() {
    local cur prev words cword program=$1
    _init_completion -s -n : || return
    __expand_tilde_by_ref program
    _miniprof_complete_option "$("$program" --help 2>/dev/null)" miniprofctl
}

_miniprofctl() {
    local cur prev words cword program=$1 help command='' socket=() i
    _init_completion -s -n : || return
    __expand_tilde_by_ref program

    for ((i = 1; i < cword; i++)); do
        case ${words[i]} in
        --)
            _miniprofctl_complete_child
            return
            ;;
        --socket) socket=(--socket "${words[++i]}") ;;
        --socket=*) socket=("${words[i]}") ;;
        -*) ;;
        *) command=${command:-${words[i]}} ;;
        esac
    done

    help=$("$program" ${command:+"$command"} --help 2>/dev/null)
    if [[ ! $command ]]; then
        # The last paragraph holds the options that need no command.
        _miniprof_complete_option "${help##*$'\n\n'}" "$program" ||
            _miniprof_offer < <(_miniprof_commands "$help")
    elif ! _miniprof_complete_option "$help" "$program" "${socket[@]}"; then
        [[ $command != list ]] || _miniprof_offer < <(_miniprof_events "$program" "${socket[@]}")
    fi
}

# COMP_WORDS is split at colons and equals signs too, so "--" has another index there.
_miniprofctl_complete_child() {
    local i=1
    while [[ ${COMP_WORDS[i]} != -- ]]; do ((i++)); done
    _command_offset $((i + 1))
}

complete -F _miniprofd miniprofd
complete -F _miniprofctl miniprofctl
