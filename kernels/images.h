/* The fatbins, which the build turns into C. */
#pragma once

extern const unsigned long long checks_image[], identity_image[];

/* The compute capabilities that they have machine code for: "7.5, 8.0, 9.0". */
extern const char kernel_architectures[];
