# shellcheck shell=bash
# What mgpu-submit and the hooks both need. They set $home, the folder of the Slurm files.
: "${home:?}"

# The installed program, or else the checkout's.
find_program() {
    local folder
    for folder in "@BINDIR@" "$home/.." "$home/../build"; do
        [[ -f $folder/mgpu-bench ]] && realpath "$folder/mgpu-bench" && return
    done
    type -P mgpu-bench
}

# Prints a share such as "10" or "10%" as a plain number. Fails for anything else.
parse_percent() {
    [[ $1 =~ ^([0-9]{1,3})(\.0+)?\ *%?$ ]] && ((10#${BASH_REMATCH[1]} <= 100)) &&
        echo $((10#${BASH_REMATCH[1]}))
}
