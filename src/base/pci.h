/* PCI addresses as integers: each library spells them its own way. They sort in bus order. */
#pragma once

#include <stdint.h>

/* 0 means none: 0000:00:00.0 is always the host bridge. */
typedef uint64_t pci_address;

struct pci_text {
    char text[20];
};

pci_address pci_make(unsigned domain, unsigned bus, unsigned device, unsigned function);

/* Takes either case and any width of domain. Gives 0 for anything else. */
pci_address pci_parse(const char *text);

/* As sysfs spells it: pci_format(address).text is "0000:3b:00.0". */
struct pci_text pci_format(pci_address address);
