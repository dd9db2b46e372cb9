/* The default node: two sockets of 16 cores, and for each GPU a PCIe switch that holds a NIC. */
#include <stdio.h>
#include <stdlib.h>

#include "setup/setup.h"

enum {
    SOCKETS = 2,
    CORES = 16,
    BUSES_PER_GPU = 7,
    FIRST_BUS = 0x10,
    NVSWITCHES = 4,
};

struct layout {
    FILE *out;
    int gpu_count;
    const struct sim_spec *const *specs;
};

static unsigned socket_cpus(int socket)
{
    return ((1U << CORES) - 1) << (socket * CORES);
}

static int socket_of(const struct layout *layout, int gpu)
{
    return gpu >= (layout->gpu_count + 1) / 2;
}

/* Grace Hopper's memory is a NUMA node without CPUs. Gives its bit, or 0. */
static unsigned gpu_memory_node(const struct layout *layout, int gpu)
{
    return layout->specs[gpu]->c2c_gb_s > 0 && SOCKETS + gpu < 32 ? 1U << (SOCKETS + gpu) : 0;
}

static unsigned socket_nodes(const struct layout *layout, int socket)
{
    unsigned nodes = 1U << socket;
    for (int gpu = 0; gpu < layout->gpu_count; gpu++)
        if (socket_of(layout, gpu) == socket)
            nodes |= gpu_memory_node(layout, gpu);
    return nodes;
}

/* Leaves the tag open. */
static void begin_object(FILE *out, const char *type, int index, unsigned cpus, unsigned nodes)
{
    fprintf(out,
            "<object type=\"%s\" os_index=\"%d\" cpuset=\"0x%08x\" complete_cpuset=\"0x%08x\" "
            "nodeset=\"0x%08x\" complete_nodeset=\"0x%08x\"",
            type, index, cpus, cpus, nodes, nodes);
}

static void open_host_bridge(FILE *out, int first_bus, int last_bus)
{
    fprintf(out,
            "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
            "bridge_pci=\"0000:[%02x-%02x]\">\n",
            first_bus, last_bus);
}

static void open_bridge(FILE *out, int bus, int device, int first_bus, int last_bus)
{
    fprintf(out,
            "<object type=\"Bridge\" bridge_type=\"1-1\" depth=\"1\" "
            "bridge_pci=\"0000:[%02x-%02x]\" pci_busid=\"0000:%02x:%02x.0\" "
            "pci_type=\"0604 [1000:c030] [0000:0000] 00\">\n",
            first_bus, last_bus, bus, device);
}

static void open_device(FILE *out, int bus, int device, int class_id, int vendor, int model)
{
    fprintf(out,
            "<object type=\"PCIDev\" pci_busid=\"0000:%02x:%02x.0\" "
            "pci_type=\"%04x [%04x:%04x] [0000:0000] a1\">\n",
            bus, device, class_id, vendor, model);
}

static void close_objects(FILE *out, int count)
{
    while (count-- > 0)
        fputs("</object>\n", out);
}

static void write_switch(const struct layout *layout, int gpu)
{
    FILE *out = layout->out;
    const struct sim_spec *spec = layout->specs[gpu];
    int bus = FIRST_BUS + gpu * BUSES_PER_GPU;
    open_host_bridge(out, bus, bus + 4);
    open_bridge(out, bus, 1, bus + 1, bus + 4);
    open_bridge(out, bus + 1, 0, bus + 2, bus + 4);
    open_bridge(out, bus + 2, 0, bus + 3, bus + 3);
    open_device(out, bus + 3, 0, spec->consumer ? 0x0300 : 0x0302, 0x10de, spec->pci_device);
    close_objects(out, 2);
    open_bridge(out, bus + 2, 1, bus + 4, bus + 4);
    open_device(out, bus + 4, 0, 0x0207, 0x15b3, 0x1021);
    fprintf(out, "<object type=\"OSDev\" name=\"mlx5_%d\" osdev_type=\"3\"/>\n", gpu);
    close_objects(out, 5);
}

static void write_nvswitches(const struct layout *layout)
{
    for (int gpu = 0; gpu < layout->gpu_count; gpu++)
        if (!layout->specs[gpu]->nvlinks || layout->specs[gpu]->c2c_gb_s > 0)
            return;
    open_host_bridge(layout->out, 5, 5);
    for (int i = 0; i < NVSWITCHES; i++) {
        open_device(layout->out, 5, i, 0x0680, 0x10de, 0x22a3);
        close_objects(layout->out, 1);
    }
    close_objects(layout->out, 1);
}

static void write_socket(const struct layout *layout, int socket)
{
    FILE *out = layout->out;
    unsigned nodes = socket_nodes(layout, socket);
    begin_object(out, "Package", socket, socket_cpus(socket), nodes);
    fputs(">\n", out);
    for (int node = 0; node < 32; node++)
        if (nodes >> node & 1) {
            begin_object(out, "NUMANode", node, socket_cpus(socket), 1U << node);
            fputs(node < SOCKETS ? " local_memory=\"549755813888\"/>\n"
                                 : " subtype=\"GPUMemory\" local_memory=\"103079215104\"/>\n",
                  out);
        }
    for (int cpu = socket * CORES; cpu < (socket + 1) * CORES; cpu++) {
        begin_object(out, "Core", cpu % CORES, 1U << cpu, nodes);
        fputs(">\n", out);
        begin_object(out, "PU", cpu, 1U << cpu, nodes);
        fputs("/>\n</object>\n", out);
    }
    if (socket == 0 && layout->gpu_count > 1)
        write_nvswitches(layout);
    for (int gpu = 0; gpu < layout->gpu_count; gpu++)
        if (socket_of(layout, gpu) == socket)
            write_switch(layout, gpu);
    close_objects(out, 1);
}

char *default_node_xml(int gpu_count, const struct sim_spec *const specs[])
{
    char *xml;
    size_t size;
    struct layout layout = {open_memstream(&xml, &size), gpu_count, specs};
    unsigned nodes = socket_nodes(&layout, 0) | socket_nodes(&layout, 1);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n", layout.out);
    begin_object(layout.out, "Machine", 0, ~0U, nodes);
    fprintf(layout.out, " allowed_cpuset=\"0xffffffff\" allowed_nodeset=\"0x%08x\">\n", nodes);
    for (int socket = 0; socket < SOCKETS; socket++)
        write_socket(&layout, socket);
    fputs("</object>\n</topology>\n", layout.out);
    fclose(layout.out);
    return xml;
}
