/* SKELETON: for the parts that do not exist yet. */
#include "setup/part.h"

__attribute__((weak)) const struct sim_part sim_driver_part, sim_compute_part, sim_network_part;
