#include "model/xids.h"

static const struct xid_kind kinds[] = {
    {32, 32, SEVERITY_WARN, "corrupt push buffer"},
    {48, 48, SEVERITY_FAIL, "double-bit ECC error"},
    {61, 62, SEVERITY_WARN, "micro-controller error"},
    {63, 63, SEVERITY_WARN, "row remap recorded"},
    {64, 64, SEVERITY_FAIL, "row remap failed"},
    {74, 74, SEVERITY_FAIL, "NVLink error"},
    {XID_OFF_THE_BUS, XID_OFF_THE_BUS, SEVERITY_FAIL, "fallen off the bus"},
    {92, 92, SEVERITY_WARN, "many single-bit ECC errors"},
    {94, 94, SEVERITY_WARN, "contained memory error"},
    {95, 95, SEVERITY_FAIL, "uncontained memory error"},
    {119, 120, SEVERITY_FAIL, "GSP error"},
    {140, 140, SEVERITY_FAIL, "unrecovered ECC error"},
    {143, 143, SEVERITY_FAIL, "initialisation error"},
    /* These can be fatal or not; if they are, the driver also asks for a reset. */
    {144, 150, SEVERITY_WARN, "NVLink 5 error"},
};

const struct xid_kind *xid_kind_of(int code)
{
    for (const struct xid_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (code >= kind->first && code <= kind->last)
            return kind;
    return NULL;
}
