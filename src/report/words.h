/* Numbers and GPUs as every format spells them. Use as number_words(x).text. */
#pragma once

#include "record/record.h"

struct words {
    char text[64];
};

/* Three or more digits: "3,021", "27.4", "1.52". */
struct words number_words(double value);

/* "16,384". */
struct words count_words(size_t count);

/* The same for a count that was read from a record, and so may be anything. */
struct words whole_words(double count);

/* "1 node", "2,048 nodes". */
struct words counted(size_t count, const char *noun);

/* "20 B", "79.2 GiB". */
struct words bytes_words(double bytes);

/* Seconds since 1970, in UTC and in a format of strftime(); empty if they are no date. */
struct words date_words(double seconds, const char *format);

/* Its place in PCI order among the node's GPUs; -1 if it is not among them. */
int gpu_number(const struct node *node, pci_address bus_id);

/* "GPU 3", or with the address where there is no number. */
struct words address_words(const struct node *node, pci_address bus_id);

/* The same, and for a slice "GPU 3 MIG-1a2b3c4d". */
struct words gpu_words(const struct node *node, const struct gpu *gpu);

/* "H100 80GB HBM3" for "NVIDIA H100 80GB HBM3". */
const char *model_name(const char *name);

const char *host_of(const struct node *node);
