# shellcheck shell=bash
# Reads mgpu-bench.conf. The file is parsed, never run, and any mistake in it turns draining off.

readonly SETTINGS_BYTES_LIMIT=65536
declare -A setting=(
    [drain]=no [max_drained_percent]=$DEFAULT_DRAINED_PERCENT [expect_gpus]='' [profile]=''
    [state_dir]=/var/lib/mgpu-bench [log]='' [program]='' [slurm_bin]='' [slurm_conf]=''
)
settings_file='' settings_error=''

# Prints the value in its plain form. Fails with what was expected in its place.
parse_setting() { # KEY VALUE
    case $1:${2,,} in
    drain:yes | drain:true | drain:on | drain:1) echo yes ;;
    drain:no | drain:false | drain:off | drain:0) echo no ;;
    drain:*) echo "yes or no" && return 1 ;;
    max_drained_percent:*) parse_percent "$2" || { echo "a whole number from 0 to 100" && return 1; } ;;
    *:) ;;
    expect_gpus:*)
        [[ $2 =~ ^0*([1-9][0-9]{0,3})(\.0+)?$ ]] || { echo "a number of GPUs" && return 1; }
        echo "${BASH_REMATCH[1]}"
        ;;
    *:/*) echo "$2" ;;
    *) echo "a full path" && return 1 ;;
    esac
}

# Sets `problem`, or takes the line's setting and notes it in `seen`.
read_setting_line() {
    local pair='^\s*(export\s+)?([A-Za-z_-]+)\s*[=:]\s*' key value
    local quoted=$pair$'("([^"]*)"|\'([^\']*)\')\\s*([#;].*)?$' bare=$pair'(.*)$'
    problem=''
    if [[ $1 =~ ^[[:space:]]*([#\;]|$) ]]; then
        return
    elif [[ $1 =~ $quoted ]]; then
        key=${BASH_REMATCH[2],,} value=${BASH_REMATCH[4]}${BASH_REMATCH[5]}
    elif [[ $1 =~ $bare ]]; then
        key=${BASH_REMATCH[2],,} value=" ${BASH_REMATCH[3]}"
        read -r value <<<"${value%%[[:space:]][#;]*}"
    else
        problem="expected NAME = VALUE"
        return
    fi
    key=${key//-/_}
    if [[ ! -v setting[$key] ]]; then
        problem="there is no setting '$key'"
    elif ! value=$(parse_setting "$key" "$value"); then
        problem="$key must be $value"
    elif [[ $seen == *" $key "* && $value != "${setting[$key]}" ]]; then
        problem="$key is set twice"
    else
        setting[$key]=$value seen+="$key "
    fi
}

read_settings() { # CANDIDATE...
    local candidate text line number=0 problem seen=' '
    for candidate; do [[ -e $candidate ]] && settings_file=$candidate && break; done
    [[ -n $settings_file ]] || return 0
    # read succeeds only if it stops early: at the limit, or at a NUL, as in UTF-16.
    if [[ ! -f $settings_file || ! -r $settings_file ]]; then
        settings_error="$settings_file cannot be read"
    elif IFS='' read -r -d '' -n "$SETTINGS_BYTES_LIMIT" text <"$settings_file"; then
        settings_error="$settings_file must be UTF-8 text of under $SETTINGS_BYTES_LIMIT bytes"
    else
        # A byte-order mark, any line ending, and the no-break spaces of text copied from a page.
        text=${text#$'\xef\xbb\xbf'} text=${text//$'\r\n'/$'\n'} text=${text//$'\r'/$'\n'}
        while IFS='' read -r line; do
            number=$((number + 1))
            read_setting_line "${line//$'\xc2\xa0'/ }"
            : "${settings_error:=${problem:+$settings_file, line $number: $problem}}"
        done <<<"$text"
    fi
    [[ -z $settings_error ]] || setting[drain]=no
}

show_settings() {
    local key
    [[ -z $settings_error ]] || { echo "$settings_error" >&2 && return 2; }
    echo "settings from ${settings_file:-the defaults: there is no mgpu-bench.conf}" >&2
    for key in "${!setting[@]}"; do echo "$key = ${setting[$key]}"; done | sort
}
