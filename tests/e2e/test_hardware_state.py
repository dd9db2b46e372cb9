"""NVML's readings of a real GPU, against nvidia-smi's."""

import shutil

import pytest

from harness import mgpu_bench, run

pytestmark = pytest.mark.skipif(
    not shutil.which("nvidia-smi") or run(["nvidia-smi", "-L"]).status != 0, reason="no GPU"
)


def test_health_reads_what_nvidia_smi_reads() -> None:
    columns = "uuid,vbios_version,driver_version,pcie.link.width.max"
    listed = run(["nvidia-smi", f"--query-gpu={columns}", "--format=csv,noheader"])
    done = mgpu_bench("health", "--json")
    (node,) = done.report["nodes"]
    read = {
        f"{gpu.get('parent_uuid', gpu['uuid'])}, {gpu['state']['vbios']}, "
        f"{node['system']['driver_version']}, {gpu['state']['pcie']['max_width']}"
        for gpu in done.gpus
    }
    assert read == set(listed.stdout.splitlines())
    assert not done.report["simulated"]
