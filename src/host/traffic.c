#include "host/traffic.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "host/ports.h"

/* A counter that grew by this share of what we sent is taken to have carried it. */
static const double MOST = 0.9;

/* The file has a line of names and a line of values for each group of counters. */
static struct fact ip_sent_bytes(void)
{
    char *text = file_read_text("/proc/net/netstat");
    char *values = text ? strstr(text, "IpExt:") : NULL;
    char *names = strsep(&values, "\n");
    struct fact bytes = fact_unsupported();
    while (names && values) {
        const char *name = strsep(&names, " "), *value = strsep(&values, " ");
        if (text_equal(name, "OutOctets"))
            bytes = fact_of(strtod(value, NULL));
    }
    free(text);
    return bytes;
}

static double growth(struct fact before, struct fact after)
{
    return fact_known(before) && fact_known(after) ? after.value - before.value : 0;
}

struct traffic traffic_start(const struct links *links)
{
    struct traffic traffic = {links, xcalloc(links->ports.count, sizeof *traffic.ports),
                              ip_sent_bytes()};
    for (size_t i = 0; i < links->ports.count; i++)
        traffic.ports[i] = port_sent_bytes(&links->ports.at[i]);
    return traffic;
}

static double port_growth(const struct traffic *traffic, size_t index)
{
    return growth(traffic->ports[index], port_sent_bytes(&traffic->links->ports.at[index]));
}

const struct rdma_port *traffic_busiest_port(const struct traffic *traffic)
{
    const struct rdma_port *busiest = NULL;
    double most = 0;
    for (size_t i = 0; i < traffic->links->ports.count; i++) {
        double bytes = port_growth(traffic, i);
        if (bytes > most) {
            most = bytes;
            busiest = &traffic->links->ports.at[i];
        }
    }
    return busiest;
}

void traffic_stop(struct traffic *traffic, double sent_bytes, struct node_path *path)
{
    double by_ports = 0, enough = MOST * sent_bytes;
    const char *carrier = NULL;
    int carriers = 0;
    for (size_t i = 0; i < traffic->links->ports.count; i++) {
        double bytes = port_growth(traffic, i);
        by_ports += bytes;
        if (bytes >= enough) {
            carrier = traffic->links->ports.at[i].name;
            carriers++;
        }
    }
    free(traffic->ports);
    if (sent_bytes <= 0)
        return;
    /* If several ports sent that much, other jobs are sending too, and our port is unknown. */
    path->carrier = carriers == 1 ? xstrdup(carrier) : NULL;
    /* IP comes first, as IP over InfiniBand moves a port's counter too. */
    if (growth(traffic->ip, ip_sent_bytes()) >= enough)
        path->transport = TRANSPORT_TCP;
    else if (by_ports >= enough)
        path->transport = TRANSPORT_RDMA;
}
