# shellcheck shell=bash disable=SC2034
# Puts the tools that scripts/setup finds or installs on PATH. Every script here sources it.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
export MGPU_BUILD MGPU_DEPS
MGPU_BUILD=$(realpath -m "${MGPU_BUILD:-$root/build}")
MGPU_DEPS=$(realpath -m "${MGPU_DEPS:-$root/.deps}")

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@" && exit 1; }
have() { type -P "$1" >/dev/null; }

# A module that the user loaded is on PATH already. This tries the site's default of one not loaded.
load_module() { # PROGRAM MODULE...
    local name options=$-
    have "$1" && return
    declare -F module >/dev/null || return 0
    set +u # Older versions of the function read unset variables.
    for name in "${@:2}"; do
        module load "$name" >/dev/null 2>&1 && have "$1" && loaded_modules+=("$name") && break
    done
    [[ $options != *u* ]] || set -u
}

find_tools() {
    if [[ -d $MGPU_DEPS/tools/bin ]]; then
        PATH=$MGPU_DEPS/tools/bin:$PATH
        export PKG_CONFIG_PATH=$MGPU_DEPS/tools/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
    fi
    load_module mpicc openmpi OpenMPI mpi/openmpi mpi mpich
    have mpicc || PATH=$PATH:/usr/lib64/openmpi/bin

    # conda's CUDA has a folder of its own, off PATH: it brings a compiler, meant for nvcc alone.
    [[ -x $MGPU_DEPS/cuda/bin/nvcc ]] || load_module nvcc cuda CUDA cudatoolkit
    nvcc=$(type -P "$MGPU_DEPS/cuda/bin/nvcc" || type -P nvcc ||
        type -P "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" || true)
}

loaded_modules=()
find_tools
