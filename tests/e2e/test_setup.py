"""What scripts/setup decides, with stand-ins for the package managers and the build tools."""

import os
import shutil
from pathlib import Path

import pytest

import harness
from harness import Run
from simulated_site import write_script

pytestmark = pytest.mark.unsanitized(reason="they test the scripts, and build with them")
SCRIPTS = harness.ROOT / "scripts"
BASICS = "bash realpath dirname sed sort grep cut xargs awk cat tail ln mkdir echo touch".split()
TOOLS = "cc c++ ninja pkg-config mpicc python3".split()
NVCC = "echo 'Cuda compilation tools, release 12.4, V12.4.99'"


class Machine:
    """Has every tool but those named. Each tool that can change something logs its calls."""

    def __init__(self, folder: Path, *lacking: str) -> None:
        self.folder, self.bin = folder, folder / "bin"
        (folder / "calls").touch()
        for tool in TOOLS:
            write_script(self.bin / tool, '[[ $1 != -E ]]')
        for tool in BASICS:
            (self.bin / tool).symlink_to(str(shutil.which(tool)))
        write_script(self.bin / "nvcc", NVCC)
        self.add("meson", '[[ $1 == --version ]] && echo 1.0 && exit\n'
                          'mkdir -p "$MGPU_BUILD" && touch "$MGPU_BUILD/build.ninja"')
        (folder / "shelf").mkdir()
        for tool in lacking:
            (self.bin / tool).rename(folder / "shelf" / tool)

    def add(self, tool: str, body: str) -> None:
        write_script(self.bin / tool, f'echo "{tool} $*" >>{self.folder}/calls\n{body}')

    def setup(self, *arguments: str, **env: str) -> Run:
        settings = {"PATH": self.bin, "MGPU_BUILD": self.folder / "build", "CUDA_HOME": "/none",
                    "MGPU_DEPS": self.folder / "deps", **env}
        words = [f"{name}={value}" for name, value in settings.items()]
        return harness.run(["env", "-i", *words, SCRIPTS / "setup", *arguments])

    def calls(self, start: str) -> list[str]:
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(start)]


def test_it_configures_again_only_for_new_options(tmp_path: Path) -> None:
    machine = Machine(tmp_path)
    machine.add("micromamba", "")
    for arguments in "", "", "-Dgpu_archs=80", "-Dgpu_archs=80", "":
        assert machine.setup(*arguments.split()).status == 0
    assert ["--reconfigure" in call for call in machine.calls("meson setup")] == [False, True]
    assert machine.calls("micromamba") == []


def test_with_no_way_to_install_it_names_the_packages(tmp_path: Path) -> None:
    done = Machine(tmp_path, "mpicc", "nvcc").setup()
    assert done.status == 1
    for word in "libopenmpi-dev", "openmpi-devel", "cuda-nvcc":
        assert word in done.stderr
    assert "jansson" not in done.stderr


def test_conda_gives_only_what_is_missing(tmp_path: Path) -> None:
    machine = Machine(tmp_path, "nvcc")
    cuda = tmp_path / "deps" / "cuda" / "bin"
    machine.add("mamba", f"mkdir -p {cuda} && ln -s {tmp_path}/shelf/nvcc {cuda}")
    assert machine.setup().status == 0
    (call,) = machine.calls("mamba")
    assert "--override-channels --channel conda-forge" in call and "cuda-nvcc" in call
    assert f"-Dnvcc={cuda}/nvcc" in machine.calls("meson setup")[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="setup uses dnf only as root")
def test_dnf_comes_before_conda(tmp_path: Path) -> None:
    machine = Machine(tmp_path, "mpicc", "nvcc")
    machine.add("micromamba", "")
    machine.add("dnf", '[[ $2 != repoquery ]] || exec echo -e "${!#%\\*}"{2,9}"\\n"\n'
                       f"ln -s {tmp_path}/shelf/* {machine.bin}")
    assert machine.setup().status == 0
    (call,) = machine.calls("dnf install")
    assert "openmpi-devel" in call and "-9 cuda-cudart-devel-" in call
    assert machine.calls("micromamba") == []


def test_it_loads_the_sites_modules(tmp_path: Path) -> None:
    machine = Machine(tmp_path, "mpicc", "nvcc")
    module = f"() {{ [[ $2 =~ ^(mpich|CUDA)$ ]] && PATH=$PATH:{tmp_path}/shelf; }}"
    done = machine.setup(**{"BASH_FUNC_module%%": module})
    assert done.status == 0 and "module load mpich" in done.stderr, done
    assert f"-Dmpicc={tmp_path}/shelf/mpicc" in machine.calls("meson setup")[0]


# PCI class and device.
H100, V100, P100 = "0x030200 0x2330", "0x030200 0x1db5", "0x030200 0x15f9"
NVSWITCH = "0x068000 0x1af1"


@pytest.mark.parametrize("devices, driver, major", [
    ([H100, NVSWITCH], "580.65.06", "13"),
    ([H100], "", "13"),
    ([H100], "570.172.08", "12"),
    ([H100, V100], "580.65.06", "12"),
    ([P100, H100], "580.65.06", "12"),
    ([], "", "12"),
])
def test_the_cuda_it_installs_suits_the_cards(
    tmp_path: Path, devices: list[str], driver: str, major: str
) -> None:
    files = {"module/nvidia/version": driver} if driver else {}
    for slot, device in enumerate(devices):
        for name, value in zip(("vendor", "class", "device"), ("0x10de", *device.split())):
            files[f"bus/pci/devices/0000:0{slot}:00.0/{name}"] = value
    for name, value in files.items():
        (tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sys" / name).write_text(value + "\n")
    done = harness.run(["bash", "-euc", 'source "$0"; choose_cuda_major "$1"',
                        SCRIPTS / "lib" / "packages.sh", tmp_path])
    assert done.stdout.strip() == major, done


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="this machine has a GPU")
def test_quickstart_with_no_gpu_says_so_and_then_simulates() -> None:
    done = harness.run([SCRIPTS / "quickstart"])
    real, simulated = done.stdout.split("There is no GPU here")
    assert done.status == 0 and "no-gpu" in real and "SIMULATED" not in real, done
    for word in "FAIL  SIMULATED", "pcie-degraded", "memory-corrupt", "fabric-manager-down":
        assert word in simulated
