#include "checks/gpu/enumerator.h"

#include "device/gpu.h"

json_t *enumerator_task(const json_t *order)
{
    struct view view = {0};
    gpu_ops.enumerate(&view, json_is_true(json_object_get(order, "warm_up")));
    json_t *answer = schema_encode(&view_schema, &view);
    schema_release(&view_schema, &view);
    return answer;
}
