/* A card's PCIe link and the hops above it, from /sys. */
#pragma once

#include "model/state.h"

/*
 * Reads them now. Call it again under load: of each link, the best reading is kept. Setting
 * link->awake is left to the caller; a NIC's link always is.
 */
void pcie_read(pci_address card, struct pcie_link *link);

/* Only the hops, and what the card alone allows, for a caller that knows the link itself better. */
void pcie_read_surroundings(pci_address card, struct pcie_link *link);
