# shellcheck shell=bash
# The body of the three hooks: bash hook.sh KIND HOOK-PATH [--show-settings]
set -u
# Slurm gives its hooks no PATH.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

# No shell error and no signal gives this status, so the prolog can trust it.
readonly NODE_DRAINED=86
# health ends by itself within 50 s, and Slurm kills a health check at 60.
readonly HEALTH_SECONDS=55

home=$(dirname "$(dirname "${BASH_SOURCE[0]}")") kind=$1
node=${SLURMD_NODENAME:-$(hostname -s)}
# shellcheck source=slurm/lib/common.sh
source "$home/lib/common.sh"
# shellcheck source=slurm/lib/drain.sh
source "$home/lib/drain.sh"
# shellcheck source=slurm/lib/hook-settings.sh
source "$home/lib/hook-settings.sh"

say() {
    local line="$kind on $node${SLURM_JOB_ID:+, job $SLURM_JOB_ID}: ${*//$'\n'/ }"
    echo "$line" >&2
    if [[ -n ${setting[log]} ]]; then
        printf '%(%F %T)T %s\n' -1 "$line" >>"${setting[log]}"
    else
        logger --tag mgpu-bench -- "$line"
    fi
}

# Sets `reason` if, and only if, a finding that may drain has fired.
check_health() {
    local command=(health --drain-reason) program status scratch
    reason=''
    program=${setting[program]:-$(find_program)} || { say "mgpu-bench was not found" && return; }
    [[ $kind != epilog ]] || command+=(--epilog)
    [[ -z ${setting[expect_gpus]} ]] || command+=(--expect-gpus "${setting[expect_gpus]}")
    [[ -z ${setting[profile]} ]] || command+=(--profile "${setting[profile]}")
    if [[ -n ${setting[state_dir]} ]] && mkdir -p "${setting[state_dir]}"; then
        command+=(--state "${setting[state_dir]}/$node.json")
    fi
    # Files, not pipes: a worker stuck in the driver would hold a pipe open for ever.
    scratch=$(mktemp -d || mktemp -d -p /dev/shm) || { say "no room for temporary files" && return; }
    timeout --signal=KILL "$HEALTH_SECONDS" "$program" "${command[@]}" </dev/null \
        >"$scratch/reason" 2>"$scratch/verdict"
    status=$?
    ((status != 1)) || read -r reason <"$scratch/reason"
    local verdict
    verdict=$(head -c 2000 "$scratch/verdict")
    rm -r "$scratch"
    [[ $status == 0 && $verdict == pass* ]] || say "${reason:-$verdict} (status $status)"
}

read_settings "$(dirname "$2")/mgpu-bench.conf" /etc/slurm/mgpu-bench.conf
if [[ ${3:-} == --show-settings ]]; then
    show_settings
    exit
fi
[[ -z $settings_error ]] || say "$settings_error; draining is off until it is mended"
# health reads the node's GPU count there.
[[ -z ${setting[slurm_conf]} ]] || export SLURM_CONF=${setting[slurm_conf]}
check_health
[[ -n $reason && ${setting[drain]} == yes ]] || exit 0

[[ -z ${setting[slurm_bin]} ]] || PATH=${setting[slurm_bin]}:$PATH
drain_node "$node" "${setting[max_drained_percent]}" "$reason" || exit 0
[[ $kind != prolog ]] || exit "$NODE_DRAINED"
