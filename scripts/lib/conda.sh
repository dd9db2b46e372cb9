# shellcheck shell=bash
# Packages from conda-forge, through whichever client the user has.

conda_client() {
    type -P "${MAMBA_EXE:-micromamba}" || type -P mamba || type -P "${CONDA_EXE:-conda}"
}

conda_install() { # DIR ARGUMENT...
    local client verb=create
    client=$(conda_client) || { echo "micromamba, mamba and conda are all missing" >&2; return 1; }
    [[ -d $1/conda-meta ]] && verb=install
    "$client" "$verb" --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}
