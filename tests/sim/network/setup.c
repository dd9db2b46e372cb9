/* The network's faults, and the files that show a node's RDMA ports. */
#include <stdlib.h>
#include <unistd.h>

#include "driver/part.h"
#include "network/fabric.h"
#include "setup/part.h"

static const struct sim_fault_kind faults[] = {
    {"nic-missing", SIM_ON_NIC, NULL, 0, 0, "the NIC has no RDMA device"},
    {"nic-width", SIM_ON_NIC, "8", 1, 16, "its PCIe link trained at this width"},
    {"nic-errors", SIM_ON_NIC, NULL, 0, 0, "its symbol errors climb with its traffic"},
    {"nic-flaps", SIM_ON_NIC, NULL, 0, 0, "its link goes down and up again under traffic"},
    {"nic-history", SIM_ON_NIC, NULL, 0, 0, "it counted errors long ago"},
    {"nic-unusable", SIM_ON_NIC, NULL, 0, 0, "NCCL passes it over, and uses sockets"},
    {"network-corrupt", SIM_ON_NIC_PATH, NULL, 0, 0, "traffic arrives with wrong bits"},
    {"real-network", SIM_ON_NODE, NULL, 0, 0, "no RDMA ports, and MPI is timed as it really runs"},
    {"gpu-mpi", SIM_ON_NODE, "works", 0, 0,
     "MPI says that it takes device buffers, and works, errs, crashes, hangs or exits"},
    {"mpi-crash", SIM_ON_NODE, NULL, 0, 0,
     "MPI aborts the process at its first message to another node"},
    {"mpi-crash-later", SIM_ON_NODE, NULL, 0, 0, "it does so at its first large one"},
    {"mpi-hang-later", SIM_ON_NODE, NULL, 0, 0, "MPI never returns from sending that"},
    {"mpi-pauses", SIM_ON_NODE, NULL, 0, 0, "MPI takes 0.2 s to send that"},
    {"mpi-drops", SIM_ON_NODE, NULL, 0, 0, "once the job has formed, MPI's messages are lost"},
    {"fussy-mpi", SIM_ON_NODE, NULL, 0, 0,
     "MPI prints on stdout, and fails over unreceived messages"},
    {"no-nccl", SIM_ON_NODE, NULL, 0, 0, "NCCL is not installed"},
    {"nccl-hang", SIM_ON_GPU, NULL, 0, 0, "its rank never reaches an all-gather"},
    {"nccl-error", SIM_ON_GPU, NULL, 0, 0, "its rank cannot set NCCL up"},
    {"nccl-corrupt", SIM_ON_GPU, NULL, 0, 0, "its collectives give wrong bits"},
    {0},
};

static void write_counters(const struct sim_node *node, const struct sim_nic *nic, const char *port)
{
    char *folder = xasprintf("%s/counters", port);
    int old_errors = sim_nic_fault(nic, "nic-history") ? 500 : 0;
    tree_write(node, folder, "port_xmit_data", "0\n");
    tree_write(node, folder, "symbol_error", "%d\n", old_errors);
    tree_write(node, folder, "link_downed", "%d\n", old_errors);
    free(folder);
}

static void write_nic(const struct sim_node *node, struct sim_nic *nic)
{
    char *card = tree_pci_folder(&nic->pci);
    char *device = xasprintf("/sys/class/infiniband/%s", nic->name);
    char *port = xasprintf("%s/ports/1", device);
    char *from_device = xasprintf("../../../..%s", card);
    bool up = fabric_nic_up(nic);
    tree_write(node, port, "state", "%s\n", up ? "4: ACTIVE" : "1: DOWN");
    tree_write(node, port, "phys_state", "%s\n", up ? "5: LinkUp" : "2: Polling");
    tree_write(node, port, "rate", "%g Gb/sec (4X)\n", up ? fabric_nic_gbit_s(nic) : 10);
    tree_write(node, port, "link_layer", "InfiniBand\n");
    write_counters(node, nic, port);
    tree_link(node, device, "device", from_device);
    nic->pci.link.width = (int)sim_number_or(sim_nic_fault(nic, "nic-width"), nic->pci.link.width);
    pci_tree_add(node, &nic->pci, "mlx5_core");
    tree_write(node, card, "uevent", "DRIVER=mlx5_core\nPCI_SLOT_NAME=%s\n", nic->pci.bus_id);
    tree_write(node, card, "local_cpulist", "%s\n", nic->pci.cpus);
    free(from_device);
    free(port);
    free(device);
    free(card);
}

static void prepare(struct sim_node *node)
{
    if (sim_node_fault(node, "no-nccl")) {
        char *library = xasprintf("%s/usr/lib64/libnccl.so.2", node->root);
        unlink(library);
        free(library);
    }
    if (sim_node_fault(node, "real-network"))
        return;
    for (int i = 0; i < node->nic_count; i++)
        if (!sim_nic_fault(&node->nics[i], "nic-missing"))
            write_nic(node, &node->nics[i]);
    tree_write(node, "/proc/net", "netstat", FABRIC_NETSTAT_HEAD "0\n");
    if (!sim_node_fault(node, "no-gpudirect"))
        tree_write(node, "/sys/module/nvidia_peermem", "initstate", "live\n");
}

const struct sim_part sim_network_part = {faults, prepare};
