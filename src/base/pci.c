#include "base/pci.h"

#include <stdio.h>

pci_address pci_make(unsigned domain, unsigned bus, unsigned device, unsigned function)
{
    return (pci_address)domain << 16 | bus << 8 | device << 3 | function;
}

pci_address pci_parse(const char *text)
{
    unsigned domain, bus, device, function;
    int end = 0;
    sscanf(text, "%8x:%2x:%2x.%1x%n", &domain, &bus, &device, &function, &end);
    if (!end || text[end] || bus > 0xff || device > 0x1f || function > 7)
        return 0;
    return pci_make(domain, bus, device, function);
}

struct pci_text pci_format(pci_address address)
{
    struct pci_text out;
    snprintf(out.text, sizeof out.text, "%04x:%02x:%02x.%x", (unsigned)(address >> 16),
             (unsigned)(address >> 8 & 0xff), (unsigned)(address >> 3 & 0x1f),
             (unsigned)(address & 7));
    return out;
}
