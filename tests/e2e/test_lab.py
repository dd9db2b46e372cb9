"""The lab itself, on which every Slurm test rests."""

from lab import Lab, StartLab


def test_tasks_get_their_nodes_and_gpus(lab: Lab) -> None:
    seen = lab.ask("srun", "-N2", "--ntasks-per-node=4", "--gpus-per-task=1",
                   "sh", "-c", "echo $SLURMD_NODENAME/$SLURM_LOCALID/$CUDA_VISIBLE_DEVICES")
    assert sorted(seen.split()) == [f"n{n}/{i}/{i}" for n in (1, 2) for i in range(4)]


def test_a_batch_job_gives_its_status_and_output(lab: Lab) -> None:
    job = lab.sbatch("--wrap", "echo out; echo err >&2; exit 3")
    assert (job.status, job.stdout, job.stderr) == (3, "out\n", "err\n")


def test_a_site_without_gres_refuses_a_request_for_gpus(start_lab: StartLab) -> None:
    site = start_lab(nodes=1, gpus=0, conf="MaxJobCount=77")
    assert site.run(["srun", "--gres=gpu:1", "true"]).status != 0
    assert "= 77\n" in site.ask("scontrol", "show", "config")
