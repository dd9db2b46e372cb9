/* SKELETON */
#include "launch/assign.h"

void assign_gpus(struct node *node)
{
    LIST_EACH(struct rank, rank, node->ranks)
        LIST_EACH(struct cuda_device, device, rank->view.devices)
            if (!node_find_gpu(node, device->uuid))
                *LIST_ADD(node->gpus) = (struct gpu){.bus_id = device->bus_id,
                                                     .uuid = xstrdup(device->uuid),
                                                     .name = xstrdup(device->name),
                                                     .local_rank = (int)(rank - node->ranks.at)};
}
